"""The JSON objects that the Agent Client Protocol is made of."""

from typing import Any

Message = dict[str, Any]
