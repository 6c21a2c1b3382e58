"""The Events extension."""

import asyncio

import pytest
from mcp import MCPError

from tests.support.clock import settle

pytestmark = pytest.mark.anyio


@pytest.fixture
async def host(world):
    return await world.connect(mode="auto", conversation="chat")


async def open_stream(host, **params):
    stream = asyncio.ensure_future(host.request("events/stream", name="prompt.due", **params))
    await settle()
    return stream


async def end(stream):
    stream.cancel()
    await settle()


async def poll(host, cursor, **params):
    return await host.request("events/poll", name="prompt.due", cursor=cursor, **params)


async def test_the_event_is_advertised(host, snapshot):
    assert host.client.server_capabilities.extensions["io.modelcontextprotocol/events"] == {}
    assert (await host.request("events/list"))["events"] == snapshot


async def test_bad_subscriptions_get_the_specified_errors(agent, host):
    for client, params, code in [
        (host, {"name": "email.received"}, -32023),
        (host, {"name": "prompt.due", "arguments": {"job": "x"}}, -32602),
        (agent, {"name": "prompt.due"}, -32601),
    ]:
        with pytest.raises(MCPError) as error:
            await client.request("events/poll", **params)
        assert error.value.code == code


async def test_a_stream_confirms_then_pushes_then_beats(world, host):
    stream = await open_stream(host, heartbeatMs=90_000)
    made = await host.call("CronCreate", prompt="p", at="1m")
    assert (made["delivery"]["route"], made["delivery"]["wakesWhenIdle"]) == ("events", True)
    await world.jump(60)
    await world.jump(30)
    (_, active), (_, event), (_, beat) = host.stream
    assert [kind for kind, _ in host.stream] == ["active", "event", "heartbeat"]
    assert (active["truncated"], active["heartbeatMs"]) == (False, 90_000)
    assert (event["name"], event["eventId"], event["data"]["job"]) == ("prompt.due", event["data"]["run"], made["id"])
    assert active["cursor"] != event["cursor"] == beat["cursor"]
    assert len({fields["_meta"]["io.modelcontextprotocol/subscriptionId"] for _, fields in host.stream}) == 1
    await end(stream)
    assert (await host.call("CronList"))["delivery"]["wakesWhenIdle"] is False


async def test_a_stream_replays_from_its_cursor_after_a_restart(world, host):
    stream = await open_stream(host)
    await host.create(every="1m")
    await world.every(60, 3)
    cursor = next(fields["cursor"] for kind, fields in host.stream if kind == "event")
    await end(stream)
    await host.kill()
    await world.jump(60)
    again = await world.connect(mode="auto", conversation="chat")
    stream = await open_stream(again, cursor=cursor)
    assert again.heard[:2] == host.heard[1:]
    assert [event["due"][11:16] for event in again.heard] == ["12:02", "12:03", "12:04"]
    await end(stream)


async def test_a_second_stream_takes_over_from_the_first(world, host):
    first, second = await open_stream(host), await open_stream(host)
    await host.create(at="1m")
    await world.jump(60)
    assert (await first)["resultType"] == "complete"
    assert len(host.heard) == 1
    await end(second)


async def test_polling_pages_and_replays(world, host):
    for n in range(3):
        await host.create(f"p{n}", at="1m")
    await world.jump(60)
    start = await poll(host, None)
    assert start["events"] == []
    first = await poll(host, start["cursor"], maxEvents=2)
    rest = await poll(host, first["cursor"])
    assert [(len(page["events"]), page["hasMore"], page["truncated"]) for page in (first, rest)] == [
        (2, True, False),
        (1, False, False),
    ]
    assert (await poll(host, rest["cursor"]))["events"] == []
    assert (await poll(host, start["cursor"]))["events"] == first["events"] + rest["events"]


async def test_gaps_are_flagged_and_other_conversations_stay_private(world, host):
    start = (await poll(host, None))["cursor"]
    job = await host.create(every="1m")
    await world.jump(60)
    assert len((await poll(host, start))["events"]) == 1
    await world.jump(30)
    pages = [await poll(host, start, maxAgeMs=1000), await poll(await world.connect(mode="auto"), start)]
    await host.call("CronDelete", id=job)
    pages += [await poll(host, start), await poll(host, "nonsense")]
    assert [(page["events"], page["truncated"]) for page in pages] == [([], True)] * 4
