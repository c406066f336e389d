from examples import language_model


def test_the_language_model_learns_its_sentences(capsys):
    first, last = language_model.main(["--epochs", "2"])
    assert last < first / 2
    sentence = capsys.readouterr().out.splitlines()[-1].split()
    assert sentence[0] == "the" and sentence[-3] == "at" and sentence[-1] == "<EOS>"
