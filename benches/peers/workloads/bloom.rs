//! Bloom filters. The peers have none without a module, so these stand beside Tessera's SETBIT.

use super::{MILLION, any, bitmap, name};
use crate::load::Load;
use crate::support::cmd;
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(bitmap::small_bitmaps, [
            Row::rate("bloom/setbit", "SETBIT, for scale", bitmap::setbit).alone(),
        ]),
        Dataset::new(full_filter, [
            Row::rate("bloom/exists", "BF.EXISTS in a filter of 1M at 1%, half present", |r| {
                cmd!["BF.EXISTS", "seen", any(r, "item:", 2 * MILLION)]
            }).alone(),
            Row::rate("bloom/add", "BF.ADD, filling that filter", |r| cmd!["BF.ADD", "seen", any(r, "item:", usize::MAX >> 24)])
                .fixed_run(MILLION, empty_filter).alone(),
        ]),
        Dataset::empty([
            Row::rate("bloom/add-growing", "BF.ADD, growing 100 default filters 100-fold", |r| {
                cmd!["BF.ADD", any(r, "seen:", 100), any(r, "item:", usize::MAX >> 24)]
            }).fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")).alone(),
        ]),
    ]
}

fn empty_filter(load: &mut Load) {
    load.run("DEL seen");
    load.run(cmd!["BF.RESERVE", "seen", 0.01, MILLION]);
}

fn full_filter(load: &mut Load) {
    empty_filter(load);
    load.items("BF.MADD seen", MILLION, |_, i| cmd![name("item:", i)]);
}
