"""Each example trains a model that learns."""

from examples import sliding_forecast, text_classifier, weather_forecast


def test_the_weather_forecast_beats_repeating_the_last_value(tmp_path, capsys):
    error, naive_error = weather_forecast.main(["--out", str(tmp_path), "--epochs", "5"])
    assert error < naive_error
    assert "window + flat_map" in capsys.readouterr().out
    assert (tmp_path / "forecast.png").read_bytes().startswith(b"\x89PNG")


def test_sliding_forecast():
    error, naive_error = sliding_forecast.main()
    assert error < naive_error


def test_text_classifier():
    assert text_classifier.main() > 0.9
