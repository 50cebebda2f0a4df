//! A histogram of durations with sixteen buckets to each doubling, so that any duration is known
//! to within a sixteenth and counting one is a shift and an increment.

const STEP_BITS: u32 = 4;
const STEPS: u64 = 1 << STEP_BITS;
/// A little over a minute. Anything longer counts as this.
const LONGEST_NANOS: u64 = (1 << 36) - 1;
const BUCKETS: usize = bucket_of(LONGEST_NANOS) + 1;

#[inline(always)]
const fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | STEPS).ilog2() - STEP_BITS;
    (shift as u64 * STEPS + (nanos >> shift)) as usize
}

/// The least duration that is too long for a bucket.
fn end_of(bucket: usize) -> u64 {
    let shift = (bucket as u64 / STEPS).saturating_sub(1);
    (bucket as u64 - shift * STEPS + 1) << shift
}

/// Takes no memory until it is used, as most commands never are.
#[derive(Clone, Default)]
pub struct Histogram(Option<Box<[u64; BUCKETS]>>);

#[cold]
fn no_counts() -> Box<[u64; BUCKETS]> {
    Box::new([0; BUCKETS])
}

impl Histogram {
    #[inline(always)]
    pub fn add(&mut self, nanos: u64, count: u64) {
        self.0.get_or_insert_with(no_counts)[bucket_of(nanos.min(LONGEST_NANOS))] += count;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn len(&self) -> u64 {
        self.0.as_ref().map_or(0, |counts| counts.iter().sum())
    }

    /// Each bucket's end, with the number of durations below it.
    fn running_totals(&self) -> impl Iterator<Item = (u64, u64)> {
        let counts = self.0.iter().flat_map(|counts| counts.iter()).enumerate();
        counts.scan(0, |total, (bucket, count)| {
            *total += count;
            Some((end_of(bucket), *total))
        })
    }

    /// The nanoseconds that `percent` of the durations do not exceed.
    pub fn percentile(&self, percent: f64) -> u64 {
        let rank = ((self.len() as f64 * percent / 100.0).round() as u64).max(1);
        self.running_totals().find(|&(_, total)| total >= rank).map_or(0, |(end, _)| end - 1)
    }

    /// The running totals at 1024 ns and at each doubling of it that adds any.
    pub fn doublings(&self) -> Vec<(u64, u64)> {
        let is_step =
            |&(end, total): &(u64, u64)| end >= 1024 && end.is_power_of_two() && total > 0;
        let mut steps: Vec<_> = self.running_totals().filter(is_step).collect();
        steps.dedup_by_key(|(_, total)| *total);
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_range() {
        for bucket in 0..BUCKETS {
            let end = end_of(bucket);
            assert_eq!((bucket_of(end - 1), bucket_of(end)), (bucket, bucket + 1));
        }
    }

    #[test]
    fn percentiles_are_within_a_sixteenth() {
        let mut histogram = Histogram::default();
        (1..=1000).for_each(|micros| histogram.add(micros * 1000, 1));
        for (percent, exact) in [(0.0, 1000), (50.0, 500_000), (99.9, 999_000), (100.0, 1_000_000)]
        {
            let found = histogram.percentile(percent);
            assert!((exact..=exact + exact / 16).contains(&found), "p{percent} is {found}");
        }
    }

    #[test]
    fn doublings_leave_out_empty_steps() {
        let mut histogram = Histogram::default();
        [0, 1023, 1024, 9000, u64::MAX].into_iter().for_each(|nanos| histogram.add(nanos, 1));
        assert_eq!(histogram.doublings(), [(1024, 2), (2048, 3), (16384, 4), (1 << 36, 5)]);
    }
}
