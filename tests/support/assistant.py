"""DataHub's unmodified MCP server, over stdio."""

import json
import re
import sys
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, stdio_client

GUIDE = (Path(__file__).parents[2] / "docs" / "how-to" / "connect-an-assistant.md").read_text()


class Assistant:
    def __init__(self, portal, session):
        self._portal, self._session = portal, session

    def tools(self):
        return {tool.name for tool in self._portal.call(self._session.list_tools).tools}

    def attempt(self, tool, **arguments):
        return self._portal.call(self._session.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.attempt(tool, **arguments)
        assert not result.isError, result.content
        return json.loads(result.content[0].text)


@contextmanager
def assistant_of(server, **variables):
    """Started with the settings that the guide prints."""
    settings = json.loads(re.search(r"```json\n(.*?)```", GUIDE, re.DOTALL)[1])["mcpServers"]["lakemark"]
    switches = {"TOOLS_IS_MUTATION_ENABLED": "true", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    own = {"DATAHUB_GMS_URL": server.url, "DATAHUB_TELEMETRY_ENABLED": "false", **switches}
    environment = {**server.environment, **settings["env"], **own, **variables}
    command = str(Path(sys.executable).with_name(settings["command"]))
    parameters = StdioServerParameters(command=command, env=environment, cwd=server.folder)
    with (
        (server.folder / "mcp.log").open("w") as log,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(stdio_client(parameters, log)) as streams,
        portal.wrap_async_context_manager(ClientSession(*streams)) as session,
    ):
        portal.call(session.initialize)
        yield Assistant(portal, session)
