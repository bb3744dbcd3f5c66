//! What the ledger remembers, which cannot be seen from outside.

use super::*;

fn add(ledger: &mut Ledger, key: TenantKey) -> TaskKey {
    let task = ledger.add(key, Duration::ZERO);
    ledger.set_weight(key, 1);
    ledger.place(task, (Place::Loop(0), Priority::Background), 1);
    task
}

/// Polls the task for a millisecond if it is its turn.
fn run(ledger: &mut Ledger, task: TaskKey, polled: Poll<()>) -> bool {
    let has_turn = ledger.begin(task, &mut None);
    if has_turn {
        let line = ledger.finish(task, Duration::from_millis(1), polled).unwrap();
        ledger.free_thread(line);
    }
    has_turn
}

#[test]
fn a_tenant_that_has_had_one_loop_to_itself_soon_gets_a_turn_on_another() {
    let mut ledger = Ledger::default();
    let alone = add(&mut ledger, 0);
    ledger.place(alone, (Place::Loop(1), Priority::Background), 1);
    let pair = [1, 2].map(|key| add(&mut ledger, key));
    for turn in 0..20_000 {
        assert!(run(&mut ledger, alone, Poll::Pending));
        assert!(run(&mut ledger, pair[turn % 2], Poll::Pending));
    }
    let (newcomer, mut turns) = (add(&mut ledger, 0), 0);
    while !run(&mut ledger, newcomer, Poll::Pending) {
        turns += pair.iter().filter(|&&task| run(&mut ledger, task, Poll::Pending)).count();
    }
    assert!(turns < 2_100, "it waited for {turns} ms");
}

#[test]
fn a_stream_of_new_tenants_is_forgotten_and_starves_nobody() {
    let mut ledger = Ledger::default();
    let (regular, mut regular_turns) = (add(&mut ledger, 0), 0);
    let mut strangers = Vec::from_iter((1..10).map(|key| add(&mut ledger, key)));
    for key in 10..50_000 {
        strangers.push(add(&mut ledger, key));
        while run(&mut ledger, regular, Poll::Pending) {
            regular_turns += 1;
        }
        let stranger = strangers.remove(0);
        assert!(run(&mut ledger, stranger, Poll::Ready(())));
        ledger.remove(stranger);
        assert!(ledger.tenants() < 50, "{} tenants", ledger.tenants());
    }
    assert!(regular_turns > 2_000, "{regular_turns} turns");
    for task in strangers.into_iter().chain([regular]) {
        ledger.remove(task);
    }
    assert_eq!(ledger.tenants(), 0);
}
