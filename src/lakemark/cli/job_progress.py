"""Waiting for a job of the server's."""

from rich.console import Console
from rich.progress import Progress

from lakemark.client import Client
from lakemark.model.codec import Json


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def wait_for(client: Client, location: str, progress: Progress) -> Json:
    task = progress.add_task("Queued", total=1)

    def show(job: Json) -> None:
        progress.update(task, completed=job["progress"], description=(job["stage"] or job["status"]).capitalize())

    return client.api.wait(location, show)
