"""The example learns, keeps segments apart, and survives a restart."""

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from examples import language_model


def test_a_token_sees_only_the_earlier_ones_of_its_own_segment():
    model = language_model.transformer(10, layers=1)

    def logits(*sequences):
        rows = tf.data.Dataset.from_tensors(tf.ragged.constant(sequences))
        (batch,) = rows.apply(tfe.pack(language_model.CONTEXT)).batch(1)
        return model(batch).numpy()[0]

    packed = logits([1, 2, 3], [4, 5, 6])
    np.testing.assert_allclose(packed[3:5], logits([4, 5, 9])[:2], atol=1e-5)
    assert not np.allclose(packed[4], logits([9, 5])[1], atol=1e-3)


@pytest.mark.slow
def test_it_learns_and_ends_the_same_after_a_restart(tmp_path, monkeypatch, capsys):
    losses = language_model.train(None, tmp_path / "unbroken", epochs=3, steps_per_epoch=8)
    sample = capsys.readouterr().out.splitlines()[-1]
    assert losses[2] < losses[0] - 1 and sample.startswith("if the")

    class Preempted(language_model.Resume):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            if epoch == 1:
                raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(language_model, "Resume", Preempted)
        language_model.train(None, tmp_path / "broken", epochs=3, steps_per_epoch=8)
    assert language_model.train(None, tmp_path / "broken", 3, 8) == {2: losses[2]}

    def weights(name):
        model = language_model.transformer(len(tfe.Vocab.from_file(tmp_path / name / "vocab.txt")))
        model.load_weights(tmp_path / name / "model.weights.h5")
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    np.testing.assert_array_equal(weights("broken"), weights("unbroken"))
