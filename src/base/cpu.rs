//! What the processor offers: cache prefetch, and the vector instructions that kernels may use.
#![allow(unsafe_code)]

use std::sync::LazyLock;

/// Asks for the cache line at `address`, which may be anything: nothing is read.
#[inline(always)]
pub fn prefetch<T: ?Sized>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of every x86-64 processor.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no register.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address.cast::<u8>(),
            options(nostack, preserves_flags, readonly)
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// A family of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    Scalar,
    Neon,
    /// AVX2 with FMA, BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// All of `Avx2`, and AVX-512 F, BW, DQ, VL, VBMI, VBMI2 and VPOPCNTDQ.
    Avx512,
}

/// Proof that this processor has a family of vector instructions. Only this module makes one,
/// so a kernel that matches on it may call functions compiled for that family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Vectors);

/// Names the family to use in place of the best one, to measure or rule out a set of kernels.
pub const SIMD_VARIABLE: &str = "TESSERA_SIMD";

impl Simd {
    /// The family that kernels use in this process.
    #[inline]
    pub fn active() -> Simd {
        static ACTIVE: LazyLock<Simd> = LazyLock::new(|| Simd::choose().unwrap_or(Simd::SCALAR));
        *ACTIVE
    }

    pub const SCALAR: Simd = Simd(Vectors::Scalar);

    /// The best family, or the one that [`SIMD_VARIABLE`] names.
    pub fn choose() -> Result<Simd, String> {
        let available = Simd::available();
        let Some(wanted) = std::env::var_os(SIMD_VARIABLE) else {
            return Ok(available[available.len() - 1]);
        };
        let named = |simd: &&Simd| wanted.eq_ignore_ascii_case(simd.name());
        available.iter().find(named).copied().ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|simd| simd.name()).collect();
            format!("{SIMD_VARIABLE} must be one of {} on this processor", names.join(", "))
        })
    }

    /// Every family that this processor has, from scalar up to the best.
    pub fn available() -> Vec<Simd> {
        #[allow(unused_mut)]
        let mut found = vec![Simd::SCALAR];
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
            }
            if has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt") {
                found.push(Simd(Vectors::Avx2));
                if has!("avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vbmi" "avx512vbmi2" "avx512vpopcntdq")
                {
                    found.push(Simd(Vectors::Avx512));
                }
            }
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            found.push(Simd(Vectors::Neon));
        }
        found
    }

    #[inline]
    pub fn vectors(self) -> Vectors {
        self.0
    }

    /// Runs `kernel` compiled for this family. It must be `#[inline(always)]`, and so must all
    /// that it calls. NEON needs nothing here: wherever it exists it is part of the baseline.
    #[inline(always)]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
            fn avx2<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            #[target_feature(
                enable = "bmi1,bmi2,lzcnt,popcnt,avx512bw,avx512dq,avx512vl,avx512vpopcntdq"
            )]
            fn avx512<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            match self.0 {
                // SAFETY: `self` is proof that the processor has these instructions.
                Vectors::Avx2 => return unsafe { avx2(kernel) },
                // SAFETY: as above.
                Vectors::Avx512 => return unsafe { avx512(kernel) },
                Vectors::Scalar | Vectors::Neon => {}
            }
        }
        kernel()
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Vectors::Scalar => "scalar",
            Vectors::Neon => "neon",
            Vectors::Avx2 => "avx2",
            Vectors::Avx512 => "avx512",
        }
    }
}
