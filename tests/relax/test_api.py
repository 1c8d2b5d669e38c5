import inspect

import relax


def test_load_signature_is_introspectable():
    assert list(inspect.signature(relax.load).parameters) == ["model"]


def test_train_signature_is_introspectable():
    assert "workdir" in inspect.signature(relax.train).parameters
