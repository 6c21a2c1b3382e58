"""Recognise a host by the name that its MCP client gives."""

from importlib import import_module

from .base.host import Host

_KNOWN = {
    "claude-code": ("claude", "claude.host", "ClaudeCode"),
    "codex-mcp-client": ("codex", "codex.host", "Codex"),
    "opencode": ("opencode", "opencode.host", "Opencode"),
    "gemini-cli-mcp-client": ("gemini", "gemini.host", "Gemini"),
    "cursor-vscode": ("cursor", "editors.host", "Cursor"),
    "Visual Studio Code": ("vscode", "editors.host", "VsCode"),
    "claude-ai": ("claude-desktop", "editors.host", "Unwakeable"),
    "Zed": ("zed", "editors.host", "Unwakeable"),
}


def host_class(client_name: str) -> tuple[str, type[Host]]:
    """Our name for the host, and its class. Only the module in use is loaded."""
    known = _KNOWN.get(client_name.removesuffix(" - Insiders"))
    if known is None:
        return client_name[:100].replace("\0", ""), Host
    name, module, kind = known
    return name, getattr(import_module(f"{__package__}.{module}"), kind)
