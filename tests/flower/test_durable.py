"""A server that asks again."""

from flwr.app import Message, RecordDict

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
