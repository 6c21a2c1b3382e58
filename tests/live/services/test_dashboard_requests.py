"""Answering requests and reading notices on the dashboard, in real Chromium."""

import json
import re
from pathlib import Path

import pytest

from tests.live.services.test_dashboard import expect
from tests.support.process import ServerProcess, eventually, wakeloop_json
from tests.support.repo import commit

pytestmark = pytest.mark.services
REFRESH = "document.dispatchEvent(new Event('visibilitychange'))"
HIDES_SOMETHING = """card => [card, ...card.querySelectorAll("*")].some((each) =>
    each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth + 1)"""


@pytest.fixture
def repo(repo):
    command = json.dumps(["python", str(Path(__file__).with_name("asking_agent.py"))])
    with (repo.parent / "store/config.toml").open("a") as config:
        config.write(f'[agents.caller]\ncommand = {command}\nprotocol = "acp"\nattended_mode = "ask"\n')
    return repo


@pytest.fixture
def cards(page, server):
    page.goto(server.link)
    return page.get_by_role("region", name="Needs you").get_by_role("listitem")


@pytest.fixture
def ask(tmp_path):
    """Start a run that asks for these tool calls. Gives a way to read the answers that its agent has had."""

    def start(*calls):
        (tmp_path / "calls.json").write_text(json.dumps(calls))
        (answers := tmp_path / "calls.answers").touch()
        start_run("caller", tmp_path / "calls.json")
        return lambda: answers.read_text().split()

    return start


def start_run(agent, prompt, *options):
    job = wakeloop_json("add", "--name", "triage", "--prompt", prompt, "--agent", agent, "--every", "1d", *options)
    return wakeloop_json("run", job["id"])


def shell(command):
    return {"title": "Run a command", "kind": "execute", "rawInput": {"command": command}}


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_a_long_script_is_drawn_whole_above_its_buttons_even_on_a_phone(cards, ask):
    cards.page.set_viewport_size({"width": 360, "height": 740})
    script = f"echo {'x' * 60}\n" * 518 + f"true{' ' * 400}; echo \u202eevil\nrm -f precious.txt"
    answers = ask(shell(script))
    expect(cards).to_contain_text("This is long")
    assert cards.locator(".command pre").text_content() == script.replace("\u202e", "\\u202e")
    assert not cards.evaluate(HIDES_SOMETHING)
    assert cards.get_by_text("rm -f precious.txt").bounding_box()["y"] < button(cards, "Allow").bounding_box()["y"]
    button(cards, "Deny").click()
    assert eventually(answers) == ["reject_once"]


def test_an_edit_is_a_coloured_diff(cards, ask):
    change = {"type": "diff", "path": "app.py", "oldText": "def f():\n    -1\n", "newText": "def f():\n    -2\n"}
    ask({"title": "Edit app.py", "kind": "edit", "content": [change]})
    expect(cards.locator(".removed")).to_have_text(["-    -1"])
    expect(cards.locator(".added")).to_have_text(["+    -2"])
    colours = cards.locator(".added, .removed").evaluate_all("all => all.map((e) => getComputedStyle(e).background)")
    assert len(set(colours)) == 2


def test_a_request_that_is_not_whole_can_only_be_denied(cards, ask):
    answers = ask(shell("echo hello\n" * 100_000))
    expect(cards).to_contain_text("cannot be allowed")
    expect(button(cards, "Allow")).to_have_count(0)
    button(cards, "Deny").click()
    assert eventually(answers) == ["reject_once"]


@pytest.mark.parametrize("how", ["quick click", "slow double click", "held Enter"])
def test_what_allows_one_request_does_not_allow_the_next(cards, ask, how):
    page, answers = cards.page, ask(shell("git status"), shell("rm -f precious.txt"))
    page.clock.install()
    expect(button(cards, "Allow")).to_be_enabled()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    if how == "held Enter":
        button(cards, "Allow").focus()
        page.keyboard.down("Enter")
    else:
        button(cards, "Allow").click()
    eventually(lambda: page.evaluate(REFRESH) and "rm -f" in "".join(cards.all_text_contents()))
    if how != "quick click":
        page.clock.run_for(5000)
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data_json["answer"]))
    if how == "held Enter":
        button(cards, "Allow").focus()
        page.keyboard.down("Enter")
    else:
        page.mouse.down(click_count=(count := 1 if how == "quick click" else 2))
        page.mouse.up(click_count=count)
    page.clock.resume()
    button(cards, "Deny").click()
    eventually(lambda: len(answers()) == 2)
    assert (sent, answers()) == (["deny"], ["allow_once", "reject_once"])


def test_a_card_that_moves_under_the_pointer_takes_no_click(cards):
    page = cards.page
    page.clock.install()
    with ServerProcess() as host:
        for word in ("one", "two"):
            host.call("CronCreate", prompt="p", every="1h", watch=["echo", word])
        expect(cards).to_have_count(2)
        expect(button(cards.last, "Approve")).to_be_enabled()
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
        button(cards.first, "Approve").click()
        expect(cards).to_have_count(1)
        page.mouse.down()
        page.mouse.up()
        page.clock.resume()
        button(cards, "Reject").click()
        expect(cards).to_have_count(0)
        assert [job["status"] for job in wakeloop_json("list")] == ["active"]


def test_an_answer_to_a_request_that_was_settled_elsewhere_allows_nothing(cards, ask):
    answers = ask(shell("git status"), shell("rm -f precious.txt"))
    expect(cards).to_contain_text("git status")
    cards.page.route("**/api/attention", lambda route: route.abort())
    [run] = wakeloop_json("runs")
    wakeloop_json("answer", run["id"], "allow")
    eventually(lambda: "rm -f" in (wakeloop_json("runs", run["id"]).get("question") or ""))
    button(cards, "Allow").click()
    expect(cards.page.locator("#toast")).to_have_class(re.compile("failed"))
    assert answers() == ["allow_once"]


@pytest.mark.parametrize("verdict", ["Allow", "Deny"])
def test_words_typed_on_a_plan_go_with_the_verdict(cards, verdict):
    run = start_run("asker", "Migrate", "--plan-first")
    cards.get_by_label("Your reply").fill("but keep the legacy table")
    button(cards, verdict).click()

    def repeated():
        transcript = wakeloop_json("runs", run["id"])["transcript"]
        return any(entry["speaker"] == "agent" and "keep the legacy table" in entry["text"] for entry in transcript)

    eventually(repeated)


def test_a_proposal_shows_all_that_approving_allows_and_follows_an_edit(cards, repo):
    with ServerProcess() as host:
        job = host.call("CronCreate", prompt="Tidy up", every="1h", fresh=True, name="n", watchFiles="*.md", maxRuns=7)
    wakeloop_json("edit", job["id"], "--agent", "asker", "--autopilot")
    for text in ("Tidy up", "*.md", "Most runs: 7", str(repo), "asker", re.compile("autopilot", re.IGNORECASE)):
        expect(cards).to_contain_text(text)
    expect(cards).not_to_contain_text("attended")


def test_a_notice_names_its_job_and_stays_dismissed(cards):
    page, run = cards.page, start_run("shell", "$ echo broken >&2; exit 3")
    notices = page.get_by_role("region", name="Notices")
    expect(notices.get_by_role("listitem")).to_contain_text([run["job"]])
    button(notices, "Dismiss").click()
    expect(notices).to_be_hidden()
    page.reload()
    expect(page.get_by_role("region", name="Scheduled")).to_be_visible()
    expect(notices).to_be_hidden()


def test_a_run_says_where_its_files_and_commits_are_kept(cards, repo):
    commit(repo, ".gitignore", "reports/\n")
    detached = "git checkout -q --detach; git commit -q --allow-empty -m x; git checkout -q -"
    run = start_run(
        "shell", f"$ mkdir reports; echo x > reports/a; {detached}; git commit -q --allow-empty -m y; echo done"
    )
    eventually(lambda: wakeloop_json("runs", run["id"])["state"] == "done")
    if not wakeloop_json("runs", run["id"])["archived"]:
        wakeloop_json("archive", run["id"])
    run = eventually(lambda: (now := wakeloop_json("runs", run["id"])).get("kept") and now)
    cards.page.get_by_role("button", name=re.compile("^Done")).click()
    for text in (run["kept"], run["refs"][0]):
        expect(cards.page.get_by_role("dialog").get_by_text(text, exact=True)).to_be_visible()
