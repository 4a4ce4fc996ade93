from .errors import StreamsepError as StreamsepError
from .files.batch import find_recordings as find_recordings
from .files.job import separate_file as separate_file
from .icalae.estimator import ICALAE as ICALAE
from .icalae.estimator import SeparationWarning as SeparationWarning
from .localise.geometric import GeometricLearner as GeometricLearner
from .options import Options as Options
from .pipeline.api import Separation as Separation
from .pipeline.api import separate as separate
from .pipeline.stream import StreamSeparator as StreamSeparator
from .pipeline.stream import warm_up as warm_up
from .pipeline.turns import TurnEvent as TurnEvent
from .results import Source as Source
from .spatial.linear_programme import infer_sources as infer_sources

__version__: str
