//! The engine and store agree with the reference, through paging, restarts and crashes.

use baton_sim::{SimDisk, seeds};

use crate::reference::QUEUES;
use crate::workload::Workload;

#[test]
fn a_queue_manager_with_a_two_page_cache_behaves_as_the_reference_does() {
    for seed in seeds(40) {
        let mut workload = Workload::new(SimDisk::new(seed), seed, false).unwrap();
        (0..1000).for_each(|_| workload.step().unwrap());
        (0..QUEUES.len()).for_each(|queue| workload.compare_queue(queue).unwrap());
        assert!(workload.node.loads > 100, "the run hardly paged");
    }
}

#[test]
fn it_does_so_with_queues_in_several_stores_and_moving_between_them() {
    for seed in seeds(25) {
        let workload = Workload::new(SimDisk::new(seed), seed, false).unwrap();
        let mut workload = workload.across_stores().unwrap();
        (0..1000).for_each(|_| workload.step().unwrap());
        (0..QUEUES.len()).for_each(|queue| workload.compare_queue(queue).unwrap());
        workload.compare_stores().unwrap();
    }
}
