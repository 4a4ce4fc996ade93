"""The computer's sound devices, and the choice of one by number or by name."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamsep.io.portaudio import DeviceError, portaudio

WASAPI = "Windows WASAPI"
_SERVERS = {"default", "sysdefault", "pulse", "pipewire"}  # as ALSA names them
_SEE_LIST = "'streamsep devices' lists them."


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    system: str
    inputs: int
    outputs: int
    sample_rate: int
    default_input: bool = False
    default_output: bool = False

    def __str__(self) -> str:
        return f"device {self.index} ({self.name})"


def list_devices() -> list[Device]:
    sounddevice = portaudio().sounddevice

    def query() -> list[Device]:
        default_input, default_output = sounddevice.default.device
        systems = sounddevice.query_hostapis()
        # PortAudio's own default on Windows is MME, which cuts names to 31 characters and adds 0.18 s each way.
        for system in systems:
            if system["name"] == WASAPI and system["devices"]:
                default_input, default_output = system["default_input_device"], system["default_output_device"]
        return [
            Device(
                index=index,
                name=found["name"],
                system=systems[found["hostapi"]]["name"],
                inputs=found["max_input_channels"],
                outputs=found["max_output_channels"],
                sample_rate=round(found["default_samplerate"]),
                default_input=index == default_input,
                default_output=index == default_output,
            )
            for index, found in enumerate(sounddevice.query_devices())
        ]

    return portaudio().call(query)


def choose_input(devices: Sequence[Device], wanted: str | None, channels: Sequence[int] | None) -> Device:
    """The input that `wanted` names, or the default one, if it has the `channels` (counted from 0)."""
    inputs = [device for device in devices if device.inputs]
    if not inputs:
        raise DeviceError("No sound input was found. Plug in a stereo microphone or an audio interface.")
    device = _named(inputs, wanted, "input")
    if device.inputs < 2:
        others = ", ".join(str(other) for other in inputs if other.inputs >= 2)
        remedy = f"Choose another with --device: {others}" if others else "Plug in a stereo microphone or an interface"
        raise DeviceError(f"Input {device} has one channel, and separation needs two microphones. {remedy}.")
    if channels and max(channels) >= device.inputs:
        raise DeviceError(
            f"Input {device} has no channel {max(channels) + 1}. Choose --channels from 1 to {device.inputs}."
        )
    return device


def usual_channels(device: Device, most: int) -> tuple[int, ...]:
    """All its inputs, if they are real and no more than `most`. A sound server claims many, whatever is behind it."""
    is_real = device.name not in _SERVERS and device.inputs <= most
    return tuple(range(device.inputs if is_real else 2))


def choose_output(devices: Sequence[Device], wanted: str | None) -> Device:
    outputs = [device for device in devices if device.outputs]
    if not outputs:
        raise DeviceError("No sound output was found. Plug in headphones, or leave out --listen.")
    return _named(outputs, wanted, "output")


def _named(devices: Sequence[Device], wanted: str | None, kind: str) -> Device:
    default = next((d for d in devices if (d.default_input if kind == "input" else d.default_output)), devices[0])
    if wanted is None:
        return default
    if wanted.isdecimal():
        for device in devices:
            if device.index == int(wanted):
                return device
    # A number that is no index may be part of a model's name, but a lone digit is too likely to match by chance.
    part = wanted.casefold()
    matches = [] if part.isdecimal() and len(part) < 3 else [d for d in devices if part in d.name.casefold()]
    matches = [device for device in matches if device.name.casefold() == part] or matches
    # Windows lists each device once for each of its sound systems.
    matches = [device for device in matches if device.system == default.system] or matches
    if not matches:
        raise DeviceError(f"No {kind} device matches '{wanted}'. {_SEE_LIST}")
    if len(matches) > 1:
        raise DeviceError(f"'{wanted}' matches {' and '.join(map(str, matches))}. Give the number of one.")
    return matches[0]
