import pytest

from chat.models import Assistant, McpServer
from chat.tools.mcp import listing
from tests.fakes import mcp
from tests.fakes.openai import call, say
from tests.talking import Talker, edit


@pytest.fixture
def boss(node):
    return Talker("boss", trusted=True)


@pytest.fixture
def use(boss, model):
    """Have the model call one tool for a trusted person, and return that call."""

    def use(name, **arguments):
        edit(Assistant, tool_access={name: "trusted"}, tool_approval={name: "nobody"})
        model.will(call(name, **arguments), say("Done."))
        use.response = boss.ask("go")
        return use.response.tool_trace[0]

    return use


@pytest.fixture
def shop(site):
    fake = mcp.FakeShop()
    fake.row = McpServer(name="shop", url=fake.url)
    fake.row.set_secrets({"Authorization": f"Bearer {mcp.KEY}"})
    fake.row.save()
    listing.refresh(fake.row)
    for tool in fake.row.tools.all():
        tool.enabled = True
        tool.save()
    yield fake
    fake.close()
