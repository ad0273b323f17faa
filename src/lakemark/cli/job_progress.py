"""Waiting for a job of the server's."""

from rich.console import Console
from rich.progress import Progress

from lakemark.cli.client import Client, Failed
from lakemark.cli.output import complain
from lakemark.model.codec import Json


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def wait_for(client: Client, location: str, progress: Progress) -> Json:
    task = progress.add_task("Queued", total=1)
    while True:
        try:
            job: Json = client.get(location, wait=1)
        except Failed as error:
            raise Failed(error.code, f"{error} The job was accepted, and {location} has the outcome.") from None
        if job["status"] in ("succeeded", "failed"):
            for warning in job.get("warnings", ()):
                complain(f"warning: {warning}")
            return job
        progress.update(task, completed=job["progress"], description=(job["stage"] or job["status"]).capitalize())
