"""config.toml and its variables."""

import pytest

from tests.support.process import wakeloop
from wakeloop.scheduler.errors import Refusal
from wakeloop.scheduler.home import find_home
from wakeloop.scheduler.settings import load_settings
from wakeloop.scheduler.time.instants import iso


def load(folder, content, **environ):
    (folder / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder, environ)


def test_a_file_as_people_save_it_is_read_and_variables_win(tmp_path):
    content = '\ufeff# mine\r\nExpiry = "2 Hours"  # short\r\nmax_jobs = 5\r\ntimezone = "asia/tokyo"\r\n'
    settings = load(tmp_path, content, WAKELOOP_MAX_JOBS="7", WAKELOOP_JITTER="True", WAKELOOP_CATCH_UP="")
    assert (settings.expiry, settings.max_jobs, settings.jitter) == (7_200_000, 7, True)
    assert (settings.timezone, settings.catch_up) == ("Asia/Tokyo", 43_200_000)


@pytest.mark.parametrize(
    ("content", "environ", "named"),
    [
        ("max_job = 5", {}, "'max_job' is not a setting. Did you mean max_jobs?"),
        ("expiry = 7", {}, "expiry: '7' is not a duration"),
        ("expiry = 7d", {}, "line 1"),
        ("max_jobs = 0", {}, "max_jobs: 0 is not a whole number"),
        ("max_jobs = true", {}, "max_jobs: True is not a whole number"),
        ("max_jobs = 1\nMAX_JOBS = 2", {}, "set twice"),
        ("timezone = 5", {}, "timezone: 5 is not text"),
        ('home = "/x"', {}, "Set the variable WAKELOOP_HOME"),
        ("jitter = true".encode("utf-16"), {}, "not UTF-8"),
        ("", {"WAKELOOP_DISABLE": "perhaps"}, "WAKELOOP_DISABLE: 'perhaps' is neither true nor false"),
        ("", {"WAKELOOP_MIN_INTERVALL": "1s"}, "Did you mean WAKELOOP_MIN_INTERVAL?"),
    ],
)
def test_a_wrong_key_or_value_is_named(tmp_path, content, environ, named):
    with pytest.raises(Refusal) as refusal:
        load(tmp_path, content, **environ)
    assert named in str(refusal.value)


def test_hosts_that_hide_xdg_variables_get_the_same_home(monkeypatch, home):
    monkeypatch.delenv("WAKELOOP_HOME")
    plain = find_home()
    monkeypatch.setenv("XDG_DATA_HOME", "/elsewhere")
    assert find_home() == plain
    assert plain.startswith(str(home))


def test_a_system_zone_with_no_name_still_works(tmp_path, monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone", lambda: "local")
    assert iso(0, load(tmp_path, "").zone_name).startswith(("1970-01-01", "1969-12-31"))


def test_the_system_zone_is_the_default_and_a_bad_one_is_named():
    words = ("next", "0 9 * * *", "--after", "2027-01-04T00:00Z", "--count", "1")
    assert "2027-01-04T09:00:00+05:30" in wakeloop(*words, env={"TZ": "Asia/Kolkata"}).stdout
    assert "Mars/Base" in wakeloop(*words, env={"TZ": "Mars/Base"}, check=False).stderr
