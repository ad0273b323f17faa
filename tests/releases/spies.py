"""Runs inside a `lakemark` process, and logs what that code offers, one fact to a line.

It watches Litestar, Typer and `os.environ`, and imports nothing of Lakemark's, so the same file fits every release.
"""

import os
import re
import sys
from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

_SETTING = re.compile(r"(LAKEMARK|METALAKE)_\w+")
_noted, _log = set(), None


def install(log):
    global _log
    _log = Path(log)
    _watch_commands()


def note(fact):
    if fact not in _noted:
        _noted.add(fact)
        with _log.open("a") as file:
            file.write(fact + "\n")


def _watch_commands():
    run = typer.Typer.__call__

    def note_and_run(app, *arguments, **options):
        _note_command("lakemark", typer.main.get_command(app))
        name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
        _watch_environment(f"lakemark {name}")
        if name == "serve":
            _watch_routes()
        return run(app, *arguments, **options)

    typer.Typer.__call__ = note_and_run


def _note_command(name, command):
    note(f"command {name}")
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        # An argument is known by its place, so it may be renamed.
        spellings = [f"<{arguments.index(one) + 1}>"] if one in arguments else [*one.opts, *one.secondary_opts]
        for spelling in spellings:
            note(f"flag {name} {spelling}")
            if not one.required:
                note(f"flag {name} {spelling} is optional")
            if one.multiple or one.nargs == -1:
                note(f"flag {name} {spelling} can be repeated")
            for choice in _choices(one.type_descriptor.annotation):
                note(f"flag {name} {spelling} takes {choice}")
        for variable in [one.envvar] if isinstance(one.envvar, str) else one.envvar or ():
            note(f"setting {variable} of {name}")
    for word, below in getattr(command, "commands", {}).items():
        _note_command(f"{name} {word}", below)


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _watch_environment(command):
    """For the settings that have no flag."""
    look_up = type(os.environ).__getitem__

    def note_and_look_up(environment, name):
        # Copying the whole environment is not asking for a setting.
        if not isinstance(name, _Listed) and _SETTING.fullmatch(name):
            note(f"setting {name} of {command}")
        return look_up(environment, name)

    names = type(os.environ).__iter__
    type(os.environ).__getitem__ = note_and_look_up
    type(os.environ).__iter__ = lambda environment: (
        n if isinstance(n, bytes) else _Listed(n) for n in names(environment)
    )


class _Listed(str):
    """A name that the code got by listing what was given. Looking it up does not show that the code knows it."""


class _WatchedQuery:
    def __init__(self, query, asked):
        self._query, self._asked = query, asked

    def __iter__(self):
        return map(_Listed, self._query)

    def __contains__(self, name):
        return self.get(name) is not None

    def __getitem__(self, name):
        return self.getone(name)

    def __getattr__(self, method):
        def ask(name, *default):
            if not isinstance(name, _Listed):
                self._asked.add(name)
            return getattr(self._query, method)(name, *default)

        return ask if method in ("get", "getall", "getone") else getattr(self._query, method)


def _route(method, path):
    """A path's parameters are known by their places too."""
    return f"{method} {re.sub(r'{[^}]*}', '{}', path)}"


def _watch_routes():
    from litestar import Litestar
    from litestar.connection import ASGIConnection

    build, answer, query_of = Litestar.__init__, Litestar.__call__, ASGIConnection.query_params.fget

    def build_and_note(app, *arguments, **options):
        build(app, *arguments, **options)
        for route in app.routes:
            for handler in route.route_handlers:
                declared = handler.create_kwargs_model(route.path_parameters).expected_query_params
                for name in (_route(method, route.path) for method in handler.http_methods - {"OPTIONS"}):
                    note(f"route {name}")
                    for one in declared:
                        note(f"parameter {one.field_alias} of {name}")

    async def answer_and_note(app, scope, receive, send):
        asked = scope["asked"] = set()

        async def note_and_send(message):
            # How much a route reads before it refuses a request is its own business.
            if message.get("status", 400) < 400:
                name = _route(scope["method"], scope["path_template"])
                for parameter in asked:
                    note(f"parameter {parameter} of {name}")
            await send(message)

        await answer(app, scope, receive, note_and_send)

    Litestar.__init__, Litestar.__call__ = build_and_note, answer_and_note
    ASGIConnection.query_params = property(lambda call: _WatchedQuery(query_of(call), call.scope.get("asked", set())))
