"""Synthesise the voices in audio/voices with Piper.

Piper (GPL) only makes these files and is no dependency of streamsep:

    uv run --no-project --with piper-tts,huggingface_hub,soundfile,soxr audio/make_voices.py

Piper draws fresh noise at each run, so the readings differ a little every time.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

RATE, SECONDS = 16_000, 15
BREATH_SECONDS = 0.15
MODELS = {
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
}
# File name: (model, pitch, text). A pitch other than 1 moves the formants too, which makes another voice.
READINGS = {
    "cori": (
        "cori",
        1.0,
        "The ferry leaves the harbour at a quarter past seven, whatever the weather. Most passengers stay inside "
        "and drink their tea, but a few stand at the rail to watch the gulls. By noon the island is in sight, "
        "with its white church and its crooked pier. Nobody hurries once the ropes are tied.",
    ),
    "john": (
        "john",
        1.0,
        "Good bread needs only flour, water, salt and plenty of time. Mix the dough in the evening and leave it "
        "somewhere cool until morning. Heat the oven well before you shape the loaf, and put a dish of water on "
        "the bottom shelf. When the crust is dark brown, take it out and let it rest for an hour.",
    ),
    "ljspeech": (
        "ljspeech",
        1.0,
        "On a clear night in winter you can see about two thousand stars without a telescope. Give your eyes "
        "twenty minutes to adjust, and keep away from street lamps. The brightest objects are usually planets, "
        "which shine with a steady light. Look again next week and they will have moved.",
    ),
    "cori-low": (
        "cori",
        0.82,
        "Tomatoes like a sunny wall and deep, rich soil. Water them early in the day, and pinch out the side shoots "
        "every week. Beans will climb almost anything, so give them strong poles from the start. In autumn, "
        "gather the fallen leaves and spread them over the empty beds to feed the worms.",
    ),
    "john-high": (
        "john",
        1.17,
        "A bicycle chain should be cleaned and oiled about once a month. Turn the pedals backwards and hold a rag "
        "against the links. Check the brakes next, then squeeze both tyres to judge the pressure. If something "
        "still rattles on the way to work, it is probably just the mudguard or the bell.",
    ),
    "ljspeech-low": (
        "ljspeech",
        0.74,
        "The library opens at nine and closes at six, except on Thursdays. Maps and old newspapers are kept "
        "upstairs, in the long room that faces the river. You may borrow eight books at a time for three weeks. "
        "Please bring them back dry, and do not fold the corners of the pages.",
    ),
}


def read_aloud(model: str, pitch: float, text: str) -> np.ndarray:
    weights, config = (hf_hub_download("rhasspy/piper-voices", MODELS[model] + end) for end in (".onnx", ".onnx.json"))
    voice = PiperVoice.load(weights, config)
    rate = voice.config.sample_rate * pitch
    # Playing at another rate changes the pace as well; length_scale puts it back.
    sentences = voice.synthesize(text, SynthesisConfig(length_scale=pitch))
    breath = round(BREATH_SECONDS * rate)
    speech = np.concatenate([np.pad(sentence.audio_float_array, (0, breath)) for sentence in sentences])
    speech = soxr.resample(speech, rate, RATE)[: SECONDS * RATE]
    speech[-RATE // 20 :] *= np.linspace(1, 0, RATE // 20)
    return 0.5 * np.pad(speech, (0, SECONDS * RATE - len(speech))) / np.abs(speech).max()


if __name__ == "__main__":
    for name, reading in READINGS.items():
        soundfile.write(Path(__file__).parent / "voices" / f"{name}.flac", read_aloud(*reading), RATE, "PCM_16")
