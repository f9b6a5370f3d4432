"""The numbers that the compiled loops share with the other kernels.

A polynomial is a Chebyshev or minimax fit, to within about a unit in the last place, and has its
highest power first.
"""

import math
from typing import Final

# The rows of a tiled product that a thread takes at a time.
STRIP: Final = 96

# A mean this many standard deviations from 0 has a rounding error that shows in the deviations.
OFF_CENTER: Final = 8

# Beyond this, a Gaussian underflows in any precision. Clipping to it keeps `inf * 0` away.
GAUSSIAN_REACH: Final = 40.0
# The tanh form of GELU is x * sigmoid(x * (LINEAR + CUBIC * x^2)).
GELU_LINEAR: Final = math.sqrt(8 / math.pi)
GELU_CUBIC: Final = 0.044715 * GELU_LINEAR

# exp(x), for |x| <= log(2) / 2.
EXP_SINGLE: Final = (0.00138145399, 0.00836874513, 0.0416683908, 0.166665204, 0.499999934, 1.0, 1.0)

# erf(x) = x * P(x^2), for |x| <= 1.
ERF_SINGLE: Final = (
    7.87587506e-05, -0.000801686429, 0.00518908742, -0.026854212, 0.112835947, -0.376126267,
    1.12837917,
)  # fmt: skip
ERF_DOUBLE: Final = (
    -7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07,
    1.6447424703317362e-06, -1.492473690741966e-05, 0.00012055294904839707,
    -0.0008548325975389692, 0.0052239776071164225, -0.02686617064323777, 0.11283791670945006,
    -0.3761263890318354, 1.1283791670955126,
)  # fmt: skip

# erfc(x) = exp(-x^2) * P((x - c) / (x + c)) / (x + c), from 0 until it underflows; c is the center.
ERFC_CENTER: Final = 2.5
ERFC_SINGLE: Final = (
    0.000385847211, -0.000500558919, -0.00460757655, 0.00845295852, 0.0283086327, -0.171263724,
    0.453918873, -0.804651255, 1.05403175,
)  # fmt: skip
ERFC_DOUBLE: Final = (
    3.49456544651523e-09, 4.220308968059353e-09, -3.2817036129543916e-08, -6.602679959633152e-08,
    1.0939317720665681e-07, 4.411965378353374e-07, 1.9303541839788226e-08,
    -1.9563753193447263e-06, -2.3467141821405536e-06, 6.750876071821e-06, 1.824979536583793e-05,
    -1.95310668217768e-05, -0.00011260616487373006, 5.8307562095937953e-05, 0.0007026939310618887,
    -0.00043920823501257284, -0.004818785542286138, 0.00839304430009297, 0.028361550132907396,
    -0.17125114524596646, 0.45391411664807874, -0.8046518494391497, 1.054031820305718,
)  # fmt: skip
