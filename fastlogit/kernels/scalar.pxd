"""exp, log and the functions built on them.

They have no branches and call nothing, so a loop over them vectorises; libm's would stay scalar.
"""

from libc.math cimport INFINITY, NAN, fabs, fabsf
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

cimport fastlogit.kernels.simd  # no-cython-lint: its header makes these functions always inline


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double at_least(double x, double floor) noexcept nogil:
    """NaN in x passes through, here and in at_most."""
    return floor if x < floor else x


cdef inline double at_most(double x, double ceiling) noexcept nogil:
    return ceiling if x > ceiling else x


cdef inline double exp_negative(double x) noexcept nogil:
    """exp(x) for x <= 0, to one ulp, subnormal results included."""
    # Adding 1.5 * 2**52 rounds to an integer k and leaves k in the low bits.
    cdef double rounder = 6755399441055744.0
    x = at_least(x, -750.0)
    cdef double shifted = x * 1.4426950408889634 + rounder
    cdef double k = shifted - rounder
    # ln 2 in two parts, the first short enough that k times it is exact.
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r, r4 = r2 * r2
    # Taylor's series from r**2 to r**13, grouped for a short dependency chain.
    cdef double low = (1 / 2.0 + r * (1 / 6.0)) + r2 * (1 / 24.0 + r * (1 / 120.0))
    cdef double mid = (1 / 720.0 + r * (1 / 5040.0)) + r2 * (1 / 40320.0 + r * (1 / 362880.0))
    cdef double top = (1 / 3628800.0 + r * (1 / 39916800.0)) + r2 * (
        1 / 479001600.0 + r * (1 / 6227020800.0)
    )
    cdef double series = 1 + (r + r2 * (low + r4 * (mid + r4 * top)))
    # 2**(k + 64) is always a normal number; the last product rounds once into the subnormals.
    return series * from_bits((to_bits(shifted) + 1087) << 52) * 5.421010862427522e-20


cdef inline double log_normal(double x, double correction) noexcept nogil:
    """log(x) + correction, for a positive, normal x and a correction of the order of one ulp."""
    # x = 2**k * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    cdef uint64_t exponent = (to_bits(x) + 0x00095f619980c433ULL) >> 52
    cdef double k = from_bits(exponent | 0x4330000000000000ULL) - (4503599627370496.0 + 1023)
    cdef double f = from_bits(to_bits(x) - ((exponent - 1023) << 52)) - 1
    # log(1 + f) = 2 atanh(s) = f - s * (f - tail)
    cdef double s = f / (2 + f), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4
    cdef double low = (2 / 3.0 + s2 * (2 / 5.0)) + s4 * (2 / 7.0 + s2 * (2 / 9.0))
    cdef double mid = (2 / 11.0 + s2 * (2 / 13.0)) + s4 * (2 / 15.0 + s2 * (2 / 17.0))
    cdef double tail = s2 * (low + s8 * (mid + s8 * (2 / 19.0 + s2 * (2 / 21.0))))
    return k * 0.6931471803691238 + (
        f - (s * (f - tail) - (k * 1.9082149292705877e-10 + correction))
    )


cdef inline double log1p(double x) noexcept nogil:
    """log(1 + x) for a finite x >= 0."""
    cdef double rounded = 1 + x
    return log_normal(rounded, (x - (rounded - 1)) / rounded)


cdef inline double sigmoid(double z) noexcept nogil:
    cdef double odds = exp_negative(-fabs(z))
    return (1.0 if z >= 0 else odds) / (1 + odds)


cdef inline double softplus(double z) noexcept nogil:
    """log(1 + exp(z)), which is -log(sigmoid(-z))."""
    return at_least(z, 0) + log1p(exp_negative(-fabs(z)))


cdef inline double logit(double p) noexcept nogil:
    # The smaller tail and 1 - 2 * tail are exact, so nothing cancels near one half.
    cdef double tail = at_most(p, 1 - p)
    # A subnormal tail would overflow the ratio: lift it by 2**64, and add log(2**64) back.
    cdef bint tiny = tail < 1e-290
    cdef double size = log1p((1 - 2 * tail) / (tail * (18446744073709551616.0 if tiny else 1.0)))
    size += 44.3614195558365 if tiny else 0.0
    size = size if tail > 0 else (INFINITY if tail == 0 else NAN)
    return -size if p < 0.5 else size


# Rough versions in float32, good to 2e-6: enough to steer a solver, and never for a proof.

cdef inline float rough_sigmoid(float z) noexcept nogil:
    cdef float rounder = 12582912, one = 1, least = -80  # 1.5 * 2**23; see exp_negative
    cdef float x = -fabsf(z)
    x = (least if x < least else x) * <float> 1.44269504
    cdef float shifted = x + rounder, power
    cdef float r = (x - (shifted - rounder)) * <float> 0.69314718, r2 = r * r
    cdef uint32_t bits
    memcpy(&bits, &shifted, 4)
    bits = (bits + 127) << 23
    memcpy(&power, &bits, 4)
    x = (<float> 0.5 + r * <float> (1 / 6.0)) + r2 * (<float> (1 / 24.0) + r * <float> (1 / 120.0))
    x = power * ((one + r) + r2 * x)
    return (one if z >= 0 else x) / (one + x)


cdef inline float rough_logit(float p) noexcept nogil:
    """Finite at 0 and 1."""
    cdef float one = 1, least = 1e-30, nearest = 1e-7
    cdef float yes = least if p < least else p, no = nearest if one - p < nearest else one - p
    # Scale `no` by the power of two that brings it nearest to `yes`; see log_normal.
    cdef int32_t above, below, k
    memcpy(&above, &yes, 4)
    memcpy(&below, &no, 4)
    k = (above - below + (1 << 22)) >> 23
    below += k * (1 << 23)
    memcpy(&no, &below, 4)
    cdef float s = (yes - no) / (yes + no), s2 = s * s
    cdef float tail = <float> (2 / 3.0) + s2 * (<float> (2 / 5.0) + s2 * <float> (2 / 7.0))
    return <float> k * <float> 0.69314718 + s * (<float> 2 + s2 * tail)
