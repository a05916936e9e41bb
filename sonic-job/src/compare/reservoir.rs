//! Keeps a stream of any length in bounded memory.

/// All items while they fit, and after that a sample in which each is as likely to be.
pub(super) struct Reservoir<T> {
    pub(super) kept: Vec<T>,
    pub(super) offered: u64,
    capacity: usize,
    random: fastrand::Rng,
}

impl<T> Reservoir<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            kept: Vec::new(),
            offered: 0,
            capacity,
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub(super) fn offer(&mut self, item: T) {
        self.offered += 1;
        if self.kept.len() < self.capacity {
            self.kept.push(item);
        } else if let Ok(slot) = usize::try_from(self.random.u64(..self.offered))
            && slot < self.capacity
        {
            self.kept[slot] = item;
        }
    }

    pub(super) fn is_sample(&self) -> bool {
        self.offered > self.kept.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_items_are_kept_as_often_as_early_ones() {
        let mut reservoir = Reservoir::new(1000);
        (0..100_000).for_each(|item| reservoir.offer(item));
        assert!(reservoir.is_sample());
        assert_eq!(reservoir.kept.len(), 1000);
        let late = reservoir
            .kept
            .iter()
            .filter(|&&item| item >= 50_000)
            .count();
        assert!((440..560).contains(&late), "{late}");
    }
}
