"""The one place where a spatial model is chosen."""

from streamsep.localise.steering import Steering
from streamsep.results import Mixing
from streamsep.spatial.model import SpatialModel
from streamsep.spatial.panned import PannedModel
from streamsep.spatial.room import RoomModel


def spatial_model(mixing: Mixing, steering: Steering) -> SpatialModel:
    """The room model serves any recording. The panned one is a shortcut, where gains alone explain the sound.

    A lone talker has nobody to be unmixed from. Their projection would only lose any reverberation and keep the noise.
    """
    solvable = steering.channels == 2 or steering.talkers <= steering.channels  # by the programme, or an inverse
    return PannedModel(steering) if mixing == "panned" and solvable and steering.talkers > 1 else RoomModel(steering)
