"""A server that asks again, and a node that leaves nothing behind."""

import os
import shutil
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
from flwr.app import Message, RecordDict

import fedfair
from fedfair.flower import durable
from fedfair.flower.grid import LocalGrid, with_id


def test_a_node_that_lost_its_message_without_seeming_away_is_asked_again(monkeypatch):
    monkeypatch.setattr(durable, "_LEAST_PATIENCE", 0.05)
    pushed = []

    class Forgetful:
        def get_node_ids(self):
            return [7]

        def push_messages(self, messages):
            pushed.append(with_id(messages[0], str(len(pushed))))
            return [pushed[-1].metadata.message_id]

        def pull_messages(self, keys):
            return [Message(RecordDict(), reply_to=pushed[1])] if "1" in keys else []

    LocalGrid(None, [], None)  # gives messages a run to belong to
    replies = durable.PatientGrid(Forgetful()).send_and_receive([Message(RecordDict(), 7, "train")], timeout=10)
    assert (len(replies), len(pushed)) == (1, 2)


@pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")
def test_stopping_a_node_ends_a_client_process_that_will_not_stop():
    fedfair.export(strategy="fedavg", clients=2, examples=100, out="job")
    node = Path("flower-supernode").resolve()
    node.write_text("#!/bin/sh\nsh -c 'trap \"\" TERM; echo $$; exec sleep 60' &\nexec sleep 60\n")
    node.chmod(0o755)
    environment = os.environ | {"PATH": f"{node.parent}{os.pathsep}{os.environ['PATH']}"}
    with Popen(["job/nodes/0/start.sh", "job/data/node-0.npz"], env=environment, stdout=PIPE) as script:
        script.stdout.readline()  # the client has begun
        script.terminate()
        assert script.communicate(timeout=20)[0] == b""  # it holds the pipe for as long as it lives
