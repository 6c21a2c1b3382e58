"""A prompt reaches only its own conversation, and every input has a limit."""

import json

import psutil
import pytest
from mcp import MCPError

from tests.server.test_http import api, bearer, modern, remote, server, web  # noqa: F401
from tests.support.process import ServerProcess

pytestmark = pytest.mark.anyio


async def wait(agent, **arguments):
    return (await agent.call("CronWait", timeoutSeconds=0, **arguments))["runs"]


async def test_clients_that_name_no_conversation_each_get_a_handle_and_only_their_own_prompts(world, server):  # noqa: F811
    token = bearer(world, "shared")
    async with remote(server, token) as one, remote(server, token) as two:
        first, second = await one.call("CronCreate", prompt="mine", at="1m"), await two.wake_in(60, "theirs")
        for tool, arguments in [("CronList", {}), ("CronWait", {}), ("CronDelete", {"id": first["id"]})]:
            assert "Wakeloop-Conversation" in await two.refusal(tool, **arguments)
        for invented in ("default", first["conversation"][:-1], "h" + "0" * 32, 7):
            assert "is not a handle" in await two.refusal("CronCreate", prompt="p", at="1m", conversation=invented)
        with pytest.raises(MCPError, match="names no conversation"):
            await two.request("events/poll", name="prompt.due")
        await world.jump(60)
        assert [run["job"] for run in await wait(two, conversation=second["conversation"])] == [second["id"]]
    async with remote(server, token, first["conversation"]) as by_header:
        assert [run["job"] for run in await wait(by_header)] == [first["id"]]
    async with remote(server, bearer(world, "other")) as stranger:
        assert (await stranger.call("CronList", conversation=first["conversation"]))["jobs"] == []


async def test_only_http_clients_are_offered_the_arguments_that_only_they_need(world, server, agent):  # noqa: F811
    async with remote(server, bearer(world, "t")) as client:
        names = [set((await each.client.list_tools()).tools[-1].input_schema["properties"]) for each in (client, agent)]
        assert (await client.client.list_prompts()).prompts[0].name == "loop"
    assert names == [{"timeoutSeconds", "conversation", "received"}, {"timeoutSeconds"}]


async def test_a_result_that_may_have_vanished_comes_once_more_labelled(world, server):  # noqa: F811
    async with remote(server, bearer(world, "t"), "chat") as agent:
        await agent.create(at="1m")
        await world.jump(60)
        [lost] = await wait(agent)
        await agent.jobs()
        [again] = await wait(agent)
        assert (again["run"], "possible repeat" in again["text"], await wait(agent)) == (lost["run"], True, [])


@pytest.mark.parametrize("proof", ["received", "turn", "noop"])
async def test_a_client_that_shows_it_has_a_run_does_not_get_it_again(world, server, proof):  # noqa: F811
    async with remote(server, bearer(world, "t"), "chat") as agent:
        await agent.create(at="1m")
        await world.jump(60)
        [event] = await wait(agent)
        if proof == "turn":
            await agent.turn("busy", event)
        elif proof == "noop":
            await agent.call("schedule_noop", summary="nothing to do")
        assert await wait(agent, received=[event["run"]] * (proof == "received")) == []


async def test_a_token_has_one_limit_over_all_its_conversations_and_revoking_ends_its_jobs(world):
    serving, token = await world.serve(max_jobs_per_token=3), bearer(world, "bot", "--repo", ".")
    for number in range(3):
        async with remote(serving, token, f"chat{number}") as agent:
            await (agent.create("x" * 60_000, every="1h", durable=bool(number)) if number < 2 else agent.wake_in(60))
    async with remote(serving, token, "another") as agent:
        assert "max_jobs_per_token" in await agent.refusal("CronCreate", prompt="p", every="1h")
        assert "max_jobs_per_token" in await agent.refusal("ScheduleWakeup", delaySeconds=60, prompt="p", reason="r")
    assert world.cli("token", "revoke", "bot")["jobsEnded"] == 3
    assert (world.cli("list"), world.sql("SELECT SUM(LENGTH(prompt)) FROM job")) == ([], [(0,)])


@pytest.mark.parametrize(
    "flood", [[1] * 1_000_000, [[]] * 500_000, dict.fromkeys(map(str, range(200_000)), 1)], ids=len
)
def test_a_flood_of_values_is_refused_before_it_is_read(flood):
    with ServerProcess() as process:
        before = psutil.Process(process.process.pid).memory_info().rss
        params = {"name": "CronCreate", "arguments": {"prompt": "p", "watch": flood}}
        process.send({"id": 1, "method": "tools/call", "params": params})
        assert "more than 10,000 values" in process.reply()["error"]["message"]
        assert psutil.Process(process.process.pid).memory_info().rss - before < 50 * 2**20
        assert process.call("CronCreate", prompt='",[{' * 15_000, at="1h")["id"]


@pytest.mark.parametrize("path", ["/api/schedules", "/api/preview", "/mcp"])
async def test_so_is_one_over_http(api, path):  # noqa: F811
    response = await api.post(path, content=json.dumps({"days": [1] * 300_000}, separators=(",", ":")))
    assert (response.status_code, "10,000 values" in response.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    "name",
    ["prompt", "cron", "every", "at", "timezone", "watchFiles", "name", "watch", "x" * 500_000],
    ids=lambda name: name[:10],
)
async def test_any_long_text_gets_a_short_refusal(agent, name):
    value = ["9" * 500_000] if name == "watch" else "9" * 500_000
    assert len(await agent.refusal("CronCreate", **{"prompt": "p", "every": "1h"} | {name: value})) < 500


@pytest.mark.parametrize("arrived", [True, False])
async def test_a_receipt_counts_after_the_server_has_restarted(world, arrived):
    first, token = await world.serve(), bearer(world, "t")
    async with remote(first, token, "chat") as agent:
        await agent.create(at="1m")
        await world.jump(60)
        [event] = await wait(agent)
    await first.close()
    async with remote(await world.serve(), token, "chat") as agent:
        again = await wait(agent, received=[event["run"]] * arrived)
    assert ([each["run"] for each in again], world.notices()) == ([event["run"]] * (not arrived), [])


async def test_a_client_that_never_comes_back_with_a_receipt_is_reported(world):
    first = await world.serve()
    async with remote(first, bearer(world, "t"), "chat") as agent:
        await agent.create(at="1m")
        await world.jump(60)
        await wait(agent)
    await first.close()
    await world.serve()
    await world.every(3700, 3)
    assert ["no receipt" in each for each in world.notifications] == [True]
