//! Numerical building blocks that know nothing of models or samplers.

pub(crate) mod batch;
pub(crate) mod bivariate;
pub(crate) mod linalg;
pub(crate) mod log_concave;
pub(crate) mod normal;
pub(crate) mod root;
pub(crate) mod small;
pub(crate) mod tabulated;
pub(crate) mod tails;
pub(crate) mod unimodal;

/// A buffer that starts on a cache line, so that no vector load straddles two.
pub(crate) type Aligned = aligned_vec::AVec<f64, aligned_vec::ConstAlign<64>>;

pub(crate) fn aligned_zeros(len: usize) -> Aligned {
    aligned_vec::avec![[64] | 0.0; len]
}
