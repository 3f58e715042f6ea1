"""Chan's descriptor and classifier: LOCP and LBP codes, TOP histograms and SR-KDA."""

from asmlip.texture.codes import top_codes
from asmlip.texture.histograms import top_histograms
from asmlip.texture.kda import Discriminant, fit_discriminant

__all__ = ["Discriminant", "fit_discriminant", "top_codes", "top_histograms"]
