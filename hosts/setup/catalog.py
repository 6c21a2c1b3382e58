"""The hosts that `wakeloop install` knows."""

from ..claude.install import ClaudeInstaller
from ..codex.install import CodexInstaller
from ..editors.install import ClaudeDesktopInstaller, CursorInstaller, VsCodeInstaller
from ..gemini.install import GeminiInstaller
from ..opencode.install import OpencodeInstaller
from .installer import Installer

INSTALLERS: dict[str, type[Installer]] = {
    installer.name: installer
    for installer in (
        ClaudeInstaller,
        CodexInstaller,
        OpencodeInstaller,
        GeminiInstaller,
        CursorInstaller,
        VsCodeInstaller,
        ClaudeDesktopInstaller,
    )
}
