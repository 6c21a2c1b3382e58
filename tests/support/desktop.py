"""A session bus of our own, with a service on it that keeps the notifications that a desktop would show."""

import subprocess
import threading
from contextlib import suppress

from jeepney import MessageType, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

# The system's own configuration would start its keyring and other services on demand.
CONFIGURATION = """<busconfig>
  <type>session</type>
  <listen>unix:dir={folder}</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>
"""


class Desktop:
    def __init__(self, folder):
        self.shown = []
        (folder / "bus.conf").write_text(CONFIGURATION.format(folder=folder))
        words = ["dbus-daemon", f"--config-file={folder}/bus.conf", "--print-address"]
        self._daemon = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self.address = self._daemon.stdout.readline().strip()
        connection = open_dbus_connection(self.address)
        connection.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
        self._service = threading.Thread(target=self._serve, args=(connection,), daemon=True)
        self._service.start()

    def _serve(self, connection):
        with connection, suppress(OSError):
            while True:
                call = connection.receive()
                if call.header.message_type is MessageType.method_call and len(call.body) == 8:
                    self.shown.append(call.body[3:5])
                    connection.send(new_method_return(call, "u", (len(self.shown),)))

    def close(self):
        with self._daemon:
            self._daemon.terminate()
        self._service.join()
