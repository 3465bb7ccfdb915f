"""The folders of a secure deployment: one for the server and one for each node, with the scripts that start them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fedfair.errors import InputError
from fedfair.flower.credentials import write_certificates, write_node_key
from fedfair.storage.files import file_name, write_text

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"), undefined=StrictUndefined, keep_trailing_newline=True
)
_CONTROL_PORT, _FIRST_NODE_PORT = 8000, 9094


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9.-]*):(\d{1,5})", text)
        if not match or not 0 < int(match[2]) < 2**16 or int(match[2]) == _CONTROL_PORT:
            raise InputError(f"--server takes HOST:PORT, as in fl.example.org:8443, and not the port {_CONTROL_PORT}.")
        return cls(match[1], int(match[2]))


def write_recipe(folder: Path, address: Address, names: Sequence[str]) -> None:
    """Write server/, nodes/ and README.md."""
    (server := folder / "server").mkdir(mode=0o700)
    (server / "nodes").mkdir()
    write_certificates(server, address.host)
    nodes = [f"{client}-{file_name(name)}" if name != str(client) else name for client, name in enumerate(names)]
    is_local = address.host in ("127.0.0.1", "localhost")
    facts = {"host": address.host, "port": address.port, "control": _CONTROL_PORT, "is_local": is_local, "nodes": nodes}

    def fill(path: Path, template: str, **more: int) -> None:
        write_text(path, _TEMPLATES.get_template(f"{template}.jinja").render(facts | more))
        path.chmod(0o755 if path.suffix == ".sh" else 0o644)

    for name in ("start.sh", "run.sh", "nginx.conf"):
        fill(server / name, name)
    fill(folder / "README.md", "README.md")
    for client, name in enumerate(nodes):
        (own := folder / "nodes" / name).mkdir(mode=0o700, parents=True)
        write_node_key(own / "node.key", server / "nodes" / f"{name}.pub")
        shutil.copyfile(server / "ca.crt", own / "ca.crt")
        fill(own / "start.sh", "node.sh", client=client, own_port=_FIRST_NODE_PORT + client)
