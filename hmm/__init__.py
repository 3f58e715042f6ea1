"""Hidden Markov models with mixtures of diagonal Gaussians, and tying across models."""

from hmm.emissions import viterbi
from hmm.inference import decode, posteriors, sample
from hmm.initialisation import fit, initialise
from hmm.model import HMM, Topology, ergodic, left_right, variants
from hmm.scoring import score
from hmm.storage import load, save
from hmm.training import adapt, baum_welch

__all__ = [
    "HMM",
    "Topology",
    "adapt",
    "baum_welch",
    "decode",
    "ergodic",
    "fit",
    "initialise",
    "left_right",
    "load",
    "posteriors",
    "sample",
    "save",
    "score",
    "variants",
    "viterbi",
]
