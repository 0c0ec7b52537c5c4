"""Checkpoints of released versions, written by tools/make_checkpoint_fixture.py, still resume."""

import json
import lzma
from pathlib import Path

import pytest

from support.services import stream

FOLDER = Path(__file__).parent / "checkpoints"


def links(graph):
    return [[link.source, link.target, link.lag] for link in graph.links]


@pytest.mark.parametrize("name", ["format-1"])
def test_the_service_resumes_it(service, name):
    saved = json.loads((FOLDER / f"{name}.json").read_text())
    service.state.mkdir()
    (service.state / "checkpoint").write_bytes(lzma.decompress((FOLDER / f"{name}.xz").read_bytes()))
    service.start()
    assert links(service.until(lambda: service.latest().graph)) == saved["links"] != []
    service.send(stream(saved["samples"] + 500)[-500:], saved["channels"])
    service.stop()
    graph = service.latest().graph
    assert graph.samples == saved["samples"] + 500
    assert sorted(links(graph)) == sorted(saved["links"])
    assert not service.events("model_restarted", "channels_changed")
