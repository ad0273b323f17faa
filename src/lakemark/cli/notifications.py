"""Commands for watches, the inbox, and the channels that carry mail and chat."""

from typing import Annotated

import typer
from typer import Argument, Option

from lakemark.cli.accounts import read_secret
from lakemark.cli.client import DEFAULT_URL, AsJson, Exit, Failed, Url, connect
from lakemark.cli.output import counted, print_json, print_table, say
from lakemark.cli.queries import Target

channels = typer.Typer(name="channel", help="Set up mail and chat.", no_args_is_help=True)
Name = Annotated[str, Argument(help="The channel's name.")]


def watch(
    target: Annotated[str | None, Argument(help="A URN or a name. Without one, what you watch is listed.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Be told when an entity, or anything in it, breaks."""
    client = connect(url)
    if target is not None:
        client.api.post("/v1/watches", {"urn": client.resolve(target)})
        say(f"You watch {target}.")
    elif found := client.api.get("/v1/watches")["watches"]:
        print_table(("NAME", "KIND", "URN"), [(one["name"], one["kind"], one["urn"]) for one in found])
    else:
        say("You watch nothing.")


def unwatch(target: Target, url: Url = DEFAULT_URL) -> None:
    """Stop watching an entity."""
    client = connect(url)
    client.api.delete("/v1/watches", urn=client.resolve(target))
    say(f"You do not watch {target}.")


def inbox(
    all_: Annotated[bool, Option("--all", help="Also what is marked as read.")] = False,
    mark_read: Annotated[bool, Option("--mark-read", help="Mark what is shown as read.")] = False,
    mail: Annotated[bool | None, Option("--mail/--no-mail", help="Turn your mail on or off instead.")] = None,
    limit: Annotated[int, Option(min=1, max=100, help="How many to show, newest first.")] = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show your unread messages."""
    client = connect(url)
    if mail is not None:
        client.api.post("/v1/inbox/mail", {"wanted": mail})
        say(f"Your mail is turned {'on' if mail else 'off'}.")
        return
    page = client.api.get("/v1/inbox", unread=not all_, limit=limit)
    if as_json:
        print_json(page)
    else:
        for message in page["messages"]:
            say(f"{message['time'][:16].replace('T', ' ')}  {message['title']}", "bold" if message["unread"] else "")
            for cause in message["causes"]:
                say(f"  {cause['text']}")
            if names := [one["name"] for one in message["affected"]]:
                say(f"  This reaches {', '.join(names)}{' and others' * bool(message['more_affected'])}")
        say(f"{counted(page['unread'], 'unread message')}.")
    if mark_read:
        client.api.post("/v1/inbox/read", {"ids": [message["id"] for message in page["messages"]]})


@channels.command("set")
def set_(
    name: Name,
    reader: Annotated[str | None, Option(help="For chat, the account whose rights the channel has.")] = None,
    link: Annotated[str, Option(help="The web app's address, for links in messages.")] = "",
    url: Url = DEFAULT_URL,
) -> None:
    """Add a channel, or replace its settings. Its Apprise URL is asked for, or read from the standard input."""
    body = {"name": name, "url": read_secret("Apprise URL", is_new=False), "reader": reader, "link": link}
    made = connect(url).api.post("/v1/channels", body)
    say(f"{name} sends {made['kind']} through {made['service']}")


@channels.command("list")
def list_(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the channels, with their backlogs."""
    found = connect(url).api.get("/v1/channels")["channels"]
    if as_json:
        print_json(found)
    else:
        rows = [(c["name"], c["service"], c["reader"] or "", c["waiting"], c["error"] or "") for c in found]
        print_table(("NAME", "SERVICE", "READER", "WAITING", "ERROR"), rows)


@channels.command("test")
def test(
    name: Name,
    to: Annotated[str | None, Option(help="For mail, an address other than your own.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Send a test message."""
    if error := connect(url).api.post("/v1/channels/test", {"name": name, "to": to})["error"]:
        raise Failed(Exit.UNAVAILABLE, error)
    say("The test message was sent.")


@channels.command("remove")
def remove(name: Name, url: Url = DEFAULT_URL) -> None:
    """Delete a channel, with the messages that it has not delivered."""
    connect(url).api.delete("/v1/channels", name=name)
    say(f"{name} is deleted.")
