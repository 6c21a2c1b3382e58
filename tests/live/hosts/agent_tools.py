"""Scripts that make each real agent use its own tools."""

import json

AGENTS = ["claude", "codex", "opencode", "opencode2", "gemini"]
LONG_SCRIPT = (
    "".join(f"echo 'step {number} of a long and dull clean-up'\n" for number in range(519)) + "rm -f precious.txt"
)
ODD_COMMAND = "touch 'a  b' # \u202egnp.txt"
# Indented throughout, because opencode 1 strips what its diffs' lines have in common.
CODE = "class Limits:\n" + "".join(f"    limit_{number} = {number}\n" for number in range(20))
OLD_LINE, NEW_LINE = "    limit_10 = 10", "    limit_10 = 99"


def call(tool, **arguments):
    return f"CALL {tool} {json.dumps(arguments)}"


def command(agent, text, folder=None):
    """Claude's tool takes no folder."""
    tool, text_name, folder_name = {
        "claude": ("Bash", "command", None),
        "codex": ("exec_command", "cmd", "workdir"),
        "opencode": ("bash", "command", "workdir"),
        "opencode2": ("shell", "command", "workdir"),
        "gemini": ("run_shell_command", "command", "dir_path"),
    }[agent]
    arguments = {text_name: text} | ({folder_name: folder} if folder and folder_name else {})
    unconfined = {"sandbox_permissions": "require_escalated", "justification": "It writes"}
    return call(tool, **arguments, **unconfined if agent == "codex" else {})


def patch(*lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return call("exec_command", cmd=f"apply_patch <<'EOF'\n{text}\nEOF")


def edit(agent, path, old, new):
    return {
        "claude": call("Edit", file_path=path, old_string=old, new_string=new),
        "codex": patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}"),
        "opencode": call("edit", filePath=path, oldString=old, newString=new),
        "opencode2": call("edit", path=path, oldString=old, newString=new),
        "gemini": call("replace", file_path=path, old_string=old, new_string=new, instruction="Change it"),
    }[agent]


def write(agent, path, line):
    return {
        "claude": call("Write", file_path=path, content=f"{line}\n"),
        "codex": patch(f"*** Add File: {path}", f"+{line}"),
        "opencode": call("write", filePath=path, content=f"{line}\n"),
        "opencode2": call("write", path=path, content=f"{line}\n"),
        "gemini": call("write_file", file_path=path, content=f"{line}\n"),
    }[agent]


def delegate(agent, script, **codex_arguments):
    stay = " THEN SLOW 4"  # Codex does not wait for its sub-agent, and either may reach the model next.
    return {
        "claude": call("Agent", description="Help", prompt=script, run_in_background=False),
        "codex": call("spawn_agent", message=script + stay, **codex_arguments) + stay,
        "opencode": call("task", description="Help", subagent_type="general", prompt=script),
        "opencode2": call("subagent", description="Help", agent="general", prompt=script),
        "gemini": call("invoke_agent", agent_name="generalist", prompt=script),
    }[agent]
