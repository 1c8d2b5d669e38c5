"""Paths, tiny settings and builders that several test files use."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from data_pipelines.features.embedded import EmbeddedBlock
from data_pipelines.features.examples import build_example_blocks
from data_pipelines.filesystem.cache_directory import CACHE_SUBDIRECTORY, create_cache_directory
from data_pipelines.reading import read_records
from data_pipelines.schema.label_set import LabelSet
from relax.backends.jax.backend import JaxBackend
from relax.config import load_settings
from relax.embedders.registry import open_embedder
from relax.inference.predictor import Predictor
from relax.model import Model
from relax.models.network import build_network, get_param_shapes
from relax.runtime.hardware import resolve_precision

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
FIXTURES = ROOT / "tests" / "fixtures"
DEMO = ROOT / "data_pipelines" / "datasets" / "demo_sentences.txt"
FIRE = "The <e1>fire</e1> came from a faulty <e2>heater</e2>."
# It only detects a hang, so it must allow for a machine under heavy load.
PROCESS_TIMEOUT_SECONDS = 3600
COMMIT = "c0ffee" * 6 + "c0de"
LABELS = LabelSet.from_labels(["Cause-Effect(e1,e2)", "Component-Whole(e1,e2)", "Other"])
TINY = {
    "epochs": 3,
    "batch_size": 20,
    "batch_shapes": 1,
    "precision": "float32",
    "report": False,
    "embedder.name": str(FIXTURES / "roberta"),
    "embedder.mean_layers": 2,
    "head.attention_heads": 2,
    "head.lstm_width": 6,
    "head.position_width": 5,
    "head.max_distance": 4,
    "head.filter_width": 7,
    "head.key_word_filters": 3,
}
NARROW = {
    "embedder.markers": "plain",
    "embedder.mean_layers": 1,
    "embedder.tuned_layers": 2,
    "embedder.context_words": 1,
    "embedder.last_layer": "entities",
    "head.name": "pooled",
}


def write_records(path, records):
    path.write_text("".join(json.dumps(record.to_json()) + "\n" for record in records))
    return path


def make_random_params(shapes, seed=0, scale=0.4):
    """Returns random values for every parameter, so that no zero bias hides an error."""
    random = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: random.normal(0, scale, leaf.shape).astype("float32"), shapes)


def build_tiny_network(overrides=None):
    """Returns the settings, the embedder, the network and random parameters."""
    settings = load_settings(None, TINY | (overrides or {}))
    embedder = open_embedder(
        settings.embedder, resolve_precision(settings.precision), lambda: [FIRE, FIRE + "!"]
    )
    network = build_network(embedder, settings.head, LABELS)
    return settings, embedder, network, make_random_params(get_param_shapes(network))


def build_tiny_model(overrides=None, label_set=LABELS):
    """Returns a `Model` with random parameters. `label_set` has the size of `LABELS`."""
    _, embedder, network, params = build_tiny_network(overrides)
    return Model(Predictor(label_set, JaxBackend(embedder, network, params)))


def embed_items(embedder, items, labels=LABELS):
    (examples,) = build_example_blocks(read_records(items), embedder.tokenizer, labels)
    return EmbeddedBlock(examples, embedder.encode_frozen(examples))


def make_pair(text, head, tail, **fields):
    """Returns a record whose entities are the first occurrences of `head` and `tail`."""
    spans = {
        role: {"start": text.index(name), "end": text.index(name) + len(name)}
        for role, name in (("head", head), ("tail", tail))
    }
    return {"text": text, **spans, **fields}


@contextmanager
def open_page(base_url):
    """Yields a Chromium page. Fails on a script error, a dialog or a request to another host."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    errors, urls = [], []
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: (errors.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(base_url)
        yield page
    assert not errors
    assert all(url.startswith(base_url) for url in urls)


@contextmanager
def serve_directory(directory):
    """Yields the URL of a loopback server for the files in `directory`."""
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with (
        patch.dict(os.environ, no_proxy="127.0.0.1"),
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
    ):
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def start_process(*arguments, python=(), **options):
    """Starts main.py in a new process."""
    command = [sys.executable, *python, str(ROOT / "main.py"), *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, encoding="utf-8", **pipes, **options)


def wait_for_process(process, stdin=""):
    try:
        output, errors = process.communicate(stdin, timeout=PROCESS_TIMEOUT_SECONDS)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def make_cache_environment(directory):
    """Returns an environment with its cache in `directory`. Compiled programs stay shared."""
    if not directory.exists():
        (directory / CACHE_SUBDIRECTORY).mkdir(parents=True)
        (directory / CACHE_SUBDIRECTORY / "compiled").symlink_to(create_cache_directory("compiled"))
    return os.environ | {"RELAX_CACHE_DIR": str(directory)}


def build_training_flags(files, workdir, overrides):
    flags = {
        **files,
        "workdir": workdir,
        **{f"config.{k}": v for k, v in (TINY | overrides).items()},
    }
    return [f"--{name}={value}" for name, value in flags.items()]


def read_curve(run, tag):
    """Returns a scalar by step, from TensorBoard's records of length, CRC, event and CRC."""
    values = {}
    for path in (run / "tensorboard").iterdir():
        content = path.read_bytes()
        while content:
            end = 12 + int.from_bytes(content[:8], "little")
            event, content = Event.FromString(content[12:end]), content[end + 4 :]
            if event.summary.value[0].tag == tag:
                values[event.step] = event.summary.value[0].simple_value
    return dict(sorted(values.items()))


def read_run_artifacts(run):
    """Returns the files that are bit-identical for two equal runs."""
    names = ("model/model.safetensors", "predictions/test.txt", "metrics.json")
    last = max(run.glob("checkpoints/*[0-9]"), key=lambda path: int(path.name))
    return [(run / name).read_bytes() for name in names], (last / "position.json").read_text()
