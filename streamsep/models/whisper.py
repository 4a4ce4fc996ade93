"""Whisper (Radford and others 2022), as faster-whisper runs it. This alone downloads anything."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from streamsep.errors import InputError, StreamsepError
from streamsep.results import Audio
from streamsep.tuning import transcription as tuning

DEFAULT_MODEL = "small"  # the largest that keeps up with speech on two cores, in any language
_MEGABYTES = {"tiny": 80, "base": 150, "small": 490, "medium": 1500, "turbo": 1600, "distil": 1500, "large": 3100}


class Word(NamedTuple):
    text: str  # with the space before it
    start: float
    end: float
    probability: float


def check_request(model: str, language: str | None) -> None:
    """What can be refused before any work is done."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from faster_whisper import available_models
    from faster_whisper.tokenizer import _LANGUAGE_CODES

    if language is not None and language not in _LANGUAGE_CODES:
        raise InputError(f"Whisper has no language {language!r}. Give a code, such as en, de or zh.")
    if os.path.isdir(model):
        _check_folder(Path(model), model)
    is_on_hub = model.count("/") == 1 and model[0] not in "./~" and not os.path.isdir(Path(model).parent)
    if not (os.path.isdir(model) or is_on_hub or model in available_models()):
        raise InputError(f"There is no model or folder {model!r}. The names are {', '.join(available_models())}.")


class Whisper:
    """`model` is a folder of CTranslate2 weights, or a name on the Hugging Face hub. `say` tells of a download."""

    def __init__(self, model: str, language: str | None, threads: int, say: Callable[[str], None]) -> None:
        check_request(model, language)
        from faster_whisper import WhisperModel

        self.name = model
        folder = Path(model) if os.path.isdir(model) else _downloaded(model, say)
        _check_folder(folder, model)
        try:
            self._model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=threads)
        except Exception as error:  # the tokenizer raises nothing more exact
            raise InputError(f"The model in {folder} cannot be loaded: {error}. Download it again.") from error
        if language is not None and language not in self._model.supported_languages:
            raise InputError(f"The model {model} knows only English. Choose another with --model.")

    def language_of(self, speech: Audio) -> str:
        if not self._model.model.is_multilingual or not len(speech):
            return "en"
        windows = tuning.LANGUAGE_WINDOWS
        return str(self._model.detect_language(speech, language_detection_segments=windows)[0])

    def words(self, speech: Audio, language: str) -> Iterator[Word]:
        """In mono sound at `tuning.RATE`, as they are recognised."""
        import ctranslate2

        ctranslate2.set_random_seed(0)  # a stretch that it finds hard is sampled
        # Led by its own earlier text, Whisper repeats a mistake for minutes.
        segments, _ = self._model.transcribe(speech, language, word_timestamps=True, condition_on_previous_text=False)
        for segment in segments:
            yield from (Word(word.word, word.start, word.end, word.probability) for word in segment.words)


def _check_folder(folder: Path, model: str) -> None:
    # Without a tokenizer, faster-whisper would fetch one unasked.
    if missing := [name for name in ("model.bin", "tokenizer.json") if not (folder / name).is_file()]:
        raise InputError(
            f"{model} is no Whisper model for CTranslate2: it lacks {' and '.join(missing)}. "
            "Give a name such as small, or a folder that ct2-transformers-converter made."
        )


def _downloaded(name: str, say: Callable[[str], None]) -> Path:
    from faster_whisper import download_model

    with suppress(OSError, ValueError):
        if ((cached := Path(download_model(name, local_files_only=True))) / "model.bin").exists():
            return cached
    size = next((f"about {megabytes} MB" for part, megabytes in _MEGABYTES.items() if part in name), "size unknown")
    say(f"Downloading the Whisper model {name} ({size}) from huggingface.co. Later runs reuse it; no sound is sent.")
    try:
        return Path(download_model(name))
    except Exception as error:  # the hub's client raises those of whichever HTTP library it is built on
        raise StreamsepError(
            f"Cannot download the model {name} ({type(error).__name__}). "
            "Check its name and the connection, or give a folder that holds one with --model."
        ) from error
