//! The express lanes of the skiplist, which lead from an entry or a rank to its block.
//!
//! The skiplist is a deterministic one (Munro, Papadakis and Sedgewick, 1992): no coin sets a
//! node's height. A level is cut into lanes of fewer than [`MAX_LINKS`] links, each lane being the
//! stretch under one link of the level above, and a lane that fills promotes its middle link. A
//! lane is stored as arrays, so a level costs one binary search and not a chain of pointers.
//!
//! A link has a target (a block on level 0, else a lane), a span (the entries under it) and a
//! fence. Every entry under a link is at or after its fence and before the next link's. Fences are
//! not entries, so they outlive the entries that set them. A lane's first fence is minus infinity.

use triomphe::ThinArc;

use super::Entry;
use super::block::count_leading;
use super::pages::Pages;
use crate::base::cpu::prefetch;

const MAX_LINKS: usize = if cfg!(test) { 8 } else { 64 };
const _: () = assert!(MAX_LINKS == 8 || MAX_LINKS == 64, "a route is one or two choices of eight");

/// Neighbouring lanes join when they have this few links together.
const JOIN_LINKS: usize = MAX_LINKS * 3 / 4;

/// A new level takes dozens of times the insertions of the last, so this is never reached.
const MAX_HEIGHT: usize = 12;

/// With more levels, which takes millions of entries, the lowest is seldom in the cache.
const MAX_CACHED_HEIGHT: usize = 3;

/// The part of a member that a fence needs to fall between equal scores.
type Tiebreak = Option<ThinArc<(), u8>>;

/// A place in the order of entries.
pub struct Fence {
    score: f64,
    tiebreak: Tiebreak,
}

impl Fence {
    /// The shortest fence after `left` and not after `right`.
    pub fn between(left: Entry, (member, score): Entry) -> Fence {
        let tiebreak = (left.1 == score).then(|| {
            let shared = left.0.iter().zip(member).take_while(|(a, b)| a == b).count();
            ThinArc::from_header_and_slice((), &member[..=shared])
        });
        Fence { score, tiebreak }
    }
}

#[derive(Clone)]
struct Lane {
    /// Padded with NaN, which fails every comparison, so that a search has no length to mispredict.
    scores: Box<[f64; MAX_LINKS]>,
    tiebreaks: Vec<Tiebreak>,
    spans: Vec<usize>,
    targets: Vec<u32>,
}

impl Lane {
    fn new() -> Lane {
        let scores = Box::new([f64::NAN; MAX_LINKS]);
        Lane { scores, tiebreaks: Vec::new(), spans: Vec::new(), targets: Vec::new() }
    }

    fn len(&self) -> usize {
        self.targets.len()
    }

    /// Starts together the loads that a route would make one after another.
    #[inline]
    fn prefetch(&self) {
        self.scores[..self.len()].iter().step_by(8).for_each(|score| prefetch(score));
        self.targets.iter().step_by(16).for_each(|target| prefetch(target));
    }

    /// The last link whose fence is not after `entry`.
    #[inline(always)]
    fn route(&self, entry: Entry) -> usize {
        // A cache line is chosen, then a fence in it, by loads that mostly do not wait for each other.
        let passes = |link: usize| usize::from(self.scores[link % MAX_LINKS] <= entry.1);
        let among_eight = |first: usize, stride: usize| {
            let quarter = passes(first + 2 * stride)
                + passes(first + 4 * stride)
                + passes(first + 6 * stride);
            let even = first + 2 * stride * quarter;
            even + stride * passes(even + stride)
        };
        let last = among_eight(if MAX_LINKS > 8 { among_eight(0, 8) } else { 0 }, 1) % MAX_LINKS;
        if self.scores[last] < entry.1 { last } else { self.route_among_ties(entry, last) }
    }

    /// The same, where the fence of link `last` has the entry's score and no later one does.
    fn route_among_ties(&self, (member, score): Entry, last: usize) -> usize {
        let first = count_leading(&*self.scores, |fence| fence < score).saturating_sub(1);
        let reached = |fence: &Tiebreak| fence.as_ref().is_none_or(|fence| fence.slice <= *member);
        first + self.tiebreaks[first + 1..=last].partition_point(reached)
    }

    fn insert(&mut self, link: usize, fence: Fence, span: usize, target: u32) {
        self.scores[link..].rotate_right(1);
        self.scores[link] = fence.score;
        self.tiebreaks.insert(link, fence.tiebreak);
        self.spans.insert(link, span);
        self.targets.insert(link, target);
    }

    fn remove(&mut self, link: usize) -> Fence {
        self.spans.remove(link);
        self.targets.remove(link);
        let score = std::mem::replace(&mut self.scores[link], f64::NAN);
        self.scores[link..].rotate_left(1);
        self.scores[0] = f64::NEG_INFINITY;
        Fence { score, tiebreak: self.tiebreaks.remove(link) }
    }

    /// Moves the links from `link` on to a new lane, and gives the fence before it.
    fn split_off(&mut self, link: usize) -> (Fence, Lane) {
        let mut right = Lane {
            tiebreaks: self.tiebreaks.split_off(link),
            spans: self.spans.split_off(link),
            targets: self.targets.split_off(link),
            ..Lane::new()
        };
        right.scores[..MAX_LINKS - link].swap_with_slice(&mut self.scores[link..]);
        let score = std::mem::replace(&mut right.scores[0], f64::NEG_INFINITY);
        (Fence { score, tiebreak: right.tiebreaks[0].take() }, right)
    }

    fn append(&mut self, fence: Fence, mut right: Lane) {
        (right.scores[0], right.tiebreaks[0]) = (fence.score, fence.tiebreak);
        let len = self.len();
        self.scores[len..].copy_from_slice(&right.scores[..MAX_LINKS - len]);
        self.tiebreaks.append(&mut right.tiebreaks);
        self.spans.append(&mut right.spans);
        self.targets.append(&mut right.targets);
    }
}

#[derive(Clone, Copy, Default)]
struct Step {
    lane: u32,
    link: u32,
}

/// The way down to a block, by level. It is good until a link is added or removed.
#[derive(Default)]
pub struct Path {
    steps: [Step; MAX_HEIGHT],
    pub block: u32,
}

/// Two neighbouring links of a lane.
pub struct Pair {
    lane: u32,
    link: usize,
    pub targets: [u32; 2],
    /// The entries under both.
    pub span: usize,
}

#[derive(Clone)]
pub struct Lanes {
    lanes: Pages<Lane>,
    top: u32,
    height: usize,
}

impl Lanes {
    /// Lanes over one block, of `span` entries.
    pub fn new(block: u32, span: usize) -> Lanes {
        let mut lanes = Lanes { lanes: Pages::new(), top: block, height: 0 };
        lanes.add_level(span);
        lanes
    }

    fn add_level(&mut self, span: usize) {
        let mut lane = Lane::new();
        lane.insert(0, Fence { score: f64::NEG_INFINITY, tiebreak: None }, span, self.top);
        self.top = self.lanes.insert(lane);
        self.height += 1;
    }

    /// An estimate, given the number of blocks: lanes are about two thirds full.
    pub fn heap_bytes(&self, blocks: usize) -> usize {
        self.lanes.heap_bytes() + blocks * size_of::<(Fence, usize, u32)>() * 3 / 2
    }

    #[inline(always)]
    fn descend(&self, mut choose: impl FnMut(&Lane, usize) -> usize) -> Path {
        let mut path = Path { block: self.top, ..Path::default() };
        for (level, step) in path.steps[..self.height].iter_mut().enumerate().rev() {
            let lane = &self.lanes[path.block];
            let link = choose(lane, level);
            *step = Step { lane: path.block, link: link as u32 };
            path.block = lane.targets[link];
        }
        path
    }

    /// The way to the block where `entry` is or belongs.
    #[inline]
    pub fn path_to_entry(&self, entry: Entry) -> Path {
        let is_large = self.height > MAX_CACHED_HEIGHT;
        self.descend(
            #[inline(always)]
            |lane, level| {
                if is_large && level == 0 {
                    lane.prefetch();
                }
                lane.route(entry)
            },
        )
    }

    /// The way to the block that has `rank`, or else the last block, and the position in it.
    #[inline]
    pub fn path_to_rank(&self, mut rank: usize) -> (Path, usize) {
        let path = self.descend(|lane, _| {
            let mut link = 0;
            while link + 1 < lane.spans.len() && rank >= lane.spans[link] {
                rank -= lane.spans[link];
                link += 1;
            }
            link
        });
        (path, rank)
    }

    /// The rank of the block's first entry.
    #[inline]
    pub fn rank(&self, path: &Path) -> usize {
        let before = |step: &Step| &self.lanes[step.lane].spans[..step.link as usize];
        path.steps[..self.height].iter().map(|step| before(step).iter().sum::<usize>()).sum()
    }

    /// Notes that the block has gained or lost entries.
    #[inline]
    pub fn resize(&mut self, path: &Path, change: isize) {
        for step in &path.steps[..self.height] {
            let span = &mut self.lanes[step.lane].spans[step.link as usize];
            *span = span.wrapping_add_signed(change);
        }
    }

    /// Notes that the block's last `span` entries, those from `fence` on, are now in `block`.
    pub fn split(&mut self, path: &Path, fence: Fence, span: usize, block: u32) {
        let (mut fence, mut span, mut target) = (fence, span, block);
        for (level, mut step) in path.steps.iter().copied().enumerate() {
            if level == self.height {
                self.add_level(self.lanes[self.top].spans.iter().sum::<usize>() + span);
                step = Step { lane: self.top, link: 0 };
            }
            let lane = &mut self.lanes[step.lane];
            lane.spans[step.link as usize] -= span;
            lane.insert(step.link as usize + 1, fence, span, target);
            if lane.len() < MAX_LINKS {
                return;
            }
            let right;
            (fence, right) = lane.split_off(MAX_LINKS / 2);
            span = right.spans.iter().sum();
            target = self.lanes.insert(right);
        }
    }

    /// Points the path's last link at another block.
    pub fn retarget(&mut self, path: &Path, block: u32) {
        self.lanes[path.steps[0].lane].targets[path.steps[0].link as usize] = block;
    }

    /// The pairs of neighbours in one lane that the path's target on `level` is part of.
    pub fn pairs(&self, path: &Path, level: usize) -> impl Iterator<Item = Pair> {
        let Step { lane: id, link } = path.steps[level];
        let (lane, link) = (&self.lanes[id], link as usize);
        (link.saturating_sub(1)..(link + 1).min(lane.len() - 1)).map(move |link| Pair {
            lane: id,
            link,
            targets: [lane.targets[link], lane.targets[link + 1]],
            span: lane.spans[link] + lane.spans[link + 1],
        })
    }

    /// Moves the fence between two blocks, past no entry.
    pub fn move_fence(&mut self, pair: &Pair, fence: Fence) {
        let (lane, right) = (&mut self.lanes[pair.lane], pair.link + 1);
        (lane.scores[right], lane.tiebreaks[right]) = (fence.score, fence.tiebreak);
    }

    /// Notes that the first of two blocks, one of them the path's, has the entries of both.
    pub fn join(&mut self, path: &Path, pair: &Pair) {
        self.join_links(pair);
        self.tidy(path);
    }

    fn join_links(&mut self, pair: &Pair) -> Fence {
        let lane = &mut self.lanes[pair.lane];
        lane.spans[pair.link] = pair.span;
        lane.remove(pair.link + 1)
    }

    /// Unlinks a block that is empty and not the only one.
    pub fn unlink(&mut self, path: &Path) {
        self.lanes[path.steps[0].lane].remove(path.steps[0].link as usize);
        self.tidy(path);
    }

    /// Drops the lanes of the path that are empty, and joins short ones to a neighbour.
    fn tidy(&mut self, path: &Path) {
        for level in 1..self.height {
            let (below, above) = (path.steps[level - 1].lane, path.steps[level]);
            let links = |lane| self.lanes[lane].len();
            if links(below) == 0 {
                self.lanes.remove(below);
                self.lanes[above.lane].remove(above.link as usize);
                continue;
            }
            let fits = |pair: &Pair| links(pair.targets[0]) + links(pair.targets[1]) <= JOIN_LINKS;
            let Some(pair) = self.pairs(path, level).find(fits) else { break };
            let (fence, [left, right]) = (self.join_links(&pair), pair.targets);
            let right = self.lanes.remove(right);
            self.lanes[left].append(fence, right);
        }
        while self.height > 1 && self.lanes[self.top].len() == 1 {
            self.top = self.lanes.remove(self.top).targets[0];
            self.height -= 1;
        }
    }
}
