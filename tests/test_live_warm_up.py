"""Nothing is compiled or loaded once the separation is running."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests import scenes

# A process of its own, as other tests would have loaded the kernels already.
SCRIPT = """
import json, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from concurrent.futures import Future
from streamsep.live.session import Session
from streamsep.live.stages import load_stages
from streamsep.io.capture import Chunk
from streamsep.options import Options

def loaded():
    kernels = [item for module in list(sys.modules.values()) for item in vars(module).values()]
    return {f"{k.py_func.__name__} {len(k.signatures)}" for k in kernels if issubclass(type(k), Dispatcher)}

class Sound:
    def __init__(self, sound):
        self.blocks = iter(np.array_split(sound, len(sound) // 512))
    def take(self):
        return [Chunk(next(self.blocks))]
    def wait(self):
        pass

options = Options(streaming=True, **json.loads(sys.argv[1]))
sounds = np.load(sys.argv[2])
load_stages(16000, sounds.shape[2], options)
before = loaded()
for sound in sounds:
    (loading := Future()).set_result(load_stages(16000, sounds.shape[2], options))
    Session(16000, sounds.shape[2], options).run(Sound(sound), loading, len(sound) / 16000)
print(json.dumps({"before": [name for name in before if not name.endswith(" 0")], "after": sorted(loaded() - before)}))
"""


@pytest.mark.parametrize(
    ("options", "channels"), [({"fast": True}, 2), ({}, 2), ({"method": "geometric"}, 2), ({}, 4)], ids=str
)
def test_every_kernel_is_ready_before_the_sound_starts(options, channels, tmp_path):
    sounds = [scenes.room(3, microphones=channels).mixture, *[scenes.panned(3).mixture] * (channels == 2)]
    np.save(tmp_path / "sounds.npy", np.float32(sounds))
    command = [sys.executable, "-c", SCRIPT, json.dumps(options), tmp_path / "sounds.npy"]
    kernels = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert kernels["before"]
    assert not kernels["after"], "load_stages misses " + ", ".join(kernels["after"])
