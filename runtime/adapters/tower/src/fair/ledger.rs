//! Whose turn is next: start-time fair queueing, with one account for a tenant across all threads.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, swap, take};
use std::task::{Poll, Waker};
use std::time::Duration;

use frameloop::Priority;
use frameloop::supervision::Place;

use super::TenantKey;

/// A tenant that cannot use its share, for want of tasks, saves up no more than this.
const MOST_CREDIT: Duration = Duration::from_secs(1);

/// A thread of the pool may wait for a tenant for its run time divided by this, up to the limit.
const ANTICIPATION_DIVISOR: u32 = 32;
const MOST_ANTICIPATION: Duration = Duration::from_millis(3);

/// Run time divided by weight, in 2⁻³² ns.
type Usage = u128;

/// Keys and turns are numbered from one counter, so the lower is the older.
pub type TaskKey = u64;
type Serial = u64;

/// A place, and the rank of a priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineKey(Place, u8);

#[derive(Default)]
pub struct Ledger {
    tasks: BTreeMap<TaskKey, Task>,
    accounts: BTreeMap<TenantKey, Account>,
    /// The tenants that have no task, and are remembered only until the others have caught up.
    resting: BTreeSet<(Usage, TenantKey)>,
    lines: BTreeMap<LineKey, Line>,
    /// The sum of the weights of the tenants that have a runnable task.
    runnable_weight: u64,
    last_serial: Serial,
    granted: Vec<Waker>,
}

struct Task {
    tenant: TenantKey,
    line: Option<LineKey>,
    phase: Phase,
    waker: Option<Waker>,
    /// For how much more run time the task keeps its place among the tenant's when it yields.
    seniority: Duration,
    /// That place. It is lost in a wait, or else no request could start until all others were waiting.
    serial: Option<Serial>,
}

#[derive(Clone, Copy)]
enum Phase {
    /// The task has not been placed, so nothing holds it back.
    Free,
    Asleep,
    Queued(Serial),
    Granted(Grant),
    Running {
        grant: Grant,
        is_woken: bool,
    },
}

#[derive(Clone, Copy)]
struct Grant {
    line: LineKey,
    /// What was charged in advance, so that one tenant does not take every thread at once.
    advance: Usage,
}

#[derive(Default)]
struct Account {
    weight: u32,
    usage: Usage,
    /// The length of the tenant's longer recent polls.
    estimate: Duration,
    tasks: usize,
    /// The tasks that are queued, granted or running.
    runnable: usize,
    queues: BTreeMap<LineKey, BTreeMap<Serial, TaskKey>>,
}

/// The tenants that wait for one place at one priority.
#[derive(Default)]
struct Line {
    waiting: BTreeSet<(Usage, Serial, TenantKey)>,
    threads: usize,
    busy: usize,
    /// Where a tenant starts when it gets work, so that it earns nothing by resting.
    floor: Usage,
    anticipation: Duration,
}

fn usage_of(time: Duration, weight: impl Into<u128>) -> Usage {
    (time.as_nanos() << 32) / weight.into().max(1)
}

impl Ledger {
    pub fn add(&mut self, key: TenantKey, seniority: Duration) -> TaskKey {
        let account = self.accounts.entry(key).or_default();
        self.resting.remove(&(account.usage, key));
        account.tasks += 1;
        self.last_serial += 1;
        let task = Task {
            tenant: key,
            line: None,
            phase: Phase::Free,
            waker: None,
            seniority,
            serial: None,
        };
        self.tasks.insert(self.last_serial, task);
        self.last_serial
    }

    pub fn set_weight(&mut self, tenant: TenantKey, weight: u32) {
        self.change(tenant, |account| account.weight = weight);
    }

    /// Returns the task's waker, to be dropped once the ledger is unlocked.
    pub fn remove(&mut self, key: TaskKey) -> Option<Waker> {
        self.withdraw(key);
        let Task { tenant, waker, .. } = self.tasks.remove(&key)?;
        let account = self.accounts.get_mut(&tenant)?;
        account.tasks -= 1;
        if account.tasks == 0 {
            self.resting.insert((account.usage, tenant));
        }
        if self.tasks.is_empty() {
            // Nobody is left to be fair to.
            self.accounts.clear();
            self.resting.clear();
            self.lines.clear();
        }
        waker
    }

    pub fn place(&mut self, key: TaskKey, (place, priority): (Place, Priority), threads: usize) {
        let line = LineKey(place, priority as u8);
        let Some(task) = self.tasks.get(&key).filter(|task| task.line != Some(line)) else {
            return;
        };
        let is_ready = matches!(task.phase, Phase::Free | Phase::Queued(_) | Phase::Granted(_));
        self.lines.entry(line).or_default().threads = threads;
        if is_ready {
            self.withdraw(key);
        }
        self.task(key).line = Some(line);
        if is_ready {
            self.wake(key);
        }
    }

    pub fn place_of(&self, key: TaskKey) -> Option<Place> {
        self.tasks[&key].line.map(|line| line.0)
    }

    pub fn wake(&mut self, key: TaskKey) {
        let Some(task) = self.tasks.get_mut(&key) else { return };
        match (&mut task.phase, task.line) {
            (Phase::Running { is_woken, .. }, _) => *is_woken = true,
            (Phase::Free, _) => self.granted.extend(task.waker.take()),
            (Phase::Asleep, Some(line)) => {
                task.serial = None;
                let (tenant, floor) = (task.tenant, self.line(line).floor);
                self.change(tenant, |account| {
                    if account.runnable == 0 {
                        account.usage = account.usage.max(floor);
                    }
                    account.runnable += 1;
                });
                self.enqueue(key);
            }
            _ => {}
        }
    }

    /// Swaps in the task's waker, and says whether the task may be polled now.
    pub fn begin(&mut self, key: TaskKey, waker: &mut Option<Waker>) -> bool {
        // A promise, a frame or a wrapper polls its task without a wake.
        if let Phase::Asleep = self.task(key).phase {
            self.wake(key);
        }
        let task = self.task(key);
        swap(&mut task.waker, waker);
        if let Phase::Granted(grant) = task.phase {
            task.phase = Phase::Running { grant, is_woken: false };
        }
        matches!(task.phase, Phase::Free | Phase::Running { .. })
    }

    /// Charges for a poll. Returns the line whose thread must then be freed, if the task had a turn.
    pub fn finish(&mut self, key: TaskKey, ran: Duration, polled: Poll<()>) -> Option<LineKey> {
        // On virtual time a poll may take no time, and tenants must still take turns.
        let ran = ran.max(Duration::from_nanos(1));
        let task = self.task(key);
        task.seniority = task.seniority.saturating_sub(ran);
        let tenant = task.tenant;
        let Phase::Running { grant, is_woken } = task.phase else {
            self.change(tenant, |account| account.usage += usage_of(ran, account.weight));
            return None;
        };
        task.phase = Phase::Asleep;
        // The floor rises too, or else a stream of new tenants could keep this one waiting for ever.
        let rise = usage_of(ran, self.runnable_weight);
        let line = self.line(grant.line);
        line.floor += rise;
        line.anticipation = MOST_ANTICIPATION.min(line.anticipation + ran / ANTICIPATION_DIVISOR);
        let (floor, goes_on) = (line.floor, is_woken && polled.is_pending());
        self.change(tenant, |account| {
            account.usage = account.usage - grant.advance + usage_of(ran, account.weight);
            account.estimate = ran.max(account.estimate / 2);
            account.runnable -= usize::from(!goes_on);
        });
        if goes_on {
            self.enqueue(key);
        }
        while let Some(&(_, tenant)) = self.resting.first().filter(|&&(usage, _)| usage <= floor) {
            self.resting.pop_first();
            self.accounts.remove(&tenant);
        }
        Some(grant.line)
    }

    /// How long a thread of the pool may wait for this task's tenant, if that tenant has nothing to
    /// run and would be next if it had.
    pub fn anticipation(&self, key: TaskKey, line: LineKey) -> Option<Duration> {
        let account = &self.accounts[&self.tasks[&key].tenant];
        let Line { waiting, anticipation, .. } = &self.lines[&line];
        let &(next, ..) = waiting.first()?;
        (line.0 == Place::Pool && account.runnable == 0 && account.usage < next)
            .then_some(*anticipation)
    }

    pub fn spend_anticipation(&mut self, line: LineKey, time: Duration) {
        let line = self.line(line);
        line.anticipation = line.anticipation.saturating_sub(time);
    }

    pub fn free_thread(&mut self, line: LineKey) {
        self.line(line).busy -= 1;
        self.grant(line);
    }

    pub fn take_granted(&mut self) -> Vec<Waker> {
        take(&mut self.granted)
    }

    #[cfg(test)]
    pub fn tenants(&self) -> usize {
        self.accounts.len()
    }

    fn enqueue(&mut self, key: TaskKey) {
        self.last_serial += 1;
        let (newest, task) = (self.last_serial, self.task(key));
        let serial = task.serial.filter(|_| !task.seniority.is_zero()).unwrap_or(newest);
        (task.phase, task.serial) = (Phase::Queued(serial), Some(serial));
        let (tenant, line) = (task.tenant, task.line.expect("a task that waits has a place"));
        self.change(tenant, |account| {
            _ = account.queues.entry(line).or_default().insert(serial, key)
        });
        self.grant(line);
    }

    /// Puts a task that is not running to sleep, and takes back its place in line or its turn.
    fn withdraw(&mut self, key: TaskKey) {
        let Some(task) = self.tasks.get_mut(&key) else { return };
        let tenant = task.tenant;
        match (replace(&mut task.phase, Phase::Asleep), task.line) {
            (Phase::Queued(serial), Some(line)) => self.change(tenant, |account| {
                account.queues.entry(line).or_default().remove(&serial);
                account.runnable -= 1;
            }),
            (Phase::Granted(Grant { line, advance }), _) => {
                self.change(tenant, |account| {
                    account.usage -= advance;
                    account.runnable -= 1;
                });
                self.free_thread(line);
            }
            _ => {}
        }
    }

    /// Gives each of the line's free threads to the tenant that has used least.
    fn grant(&mut self, line_key: LineKey) {
        loop {
            let line = self.line(line_key);
            let first = line.waiting.first().filter(|_| line.busy < line.threads);
            let Some(&(usage, serial, tenant)) = first else { return };
            // A tenant can be far ahead through its use of other lines, and must not wait that off here.
            let last = line.waiting.last().map_or(0, |&(usage, ..)| usage);
            line.busy += 1;
            line.floor =
                line.floor.max(usage).max(last.saturating_sub(usage_of(MOST_CREDIT, 1_u32)));
            let (key, advance) = self.change(tenant, |account| {
                let least = last.saturating_sub(usage_of(MOST_CREDIT, account.weight));
                let advance = usage_of(account.estimate, account.weight);
                account.usage = usage.max(least) + advance;
                (account.queues.entry(line_key).or_default().remove(&serial), advance)
            });
            let task = self.task(key.expect("a tenant is in line for its first task"));
            task.phase = Phase::Granted(Grant { line: line_key, advance });
            let waker = task.waker.take();
            self.granted.extend(waker);
        }
    }

    /// Changes an account, and keeps the lines and the sum of the weights in step with it.
    fn change<R>(&mut self, tenant: TenantKey, change: impl FnOnce(&mut Account) -> R) -> R {
        let account = self.accounts.get_mut(&tenant).expect("a tenant with a task has an account");
        let weight =
            |account: &Account| if account.runnable > 0 { account.weight.into() } else { 0 };
        self.runnable_weight -= weight(account);
        for (line, serial) in account.heads() {
            self.lines.entry(line).or_default().waiting.remove(&(account.usage, serial, tenant));
        }
        let result = change(account);
        self.runnable_weight += weight(account);
        for (line, serial) in account.heads() {
            self.lines.entry(line).or_default().waiting.insert((account.usage, serial, tenant));
        }
        result
    }

    fn task(&mut self, key: TaskKey) -> &mut Task {
        self.tasks.get_mut(&key).expect("a task is in the ledger until its future is gone")
    }

    fn line(&mut self, key: LineKey) -> &mut Line {
        self.lines.entry(key).or_default()
    }
}

impl Account {
    /// The first task in each line that the tenant waits in.
    fn heads(&self) -> impl Iterator<Item = (LineKey, Serial)> {
        self.queues.iter().filter_map(|(&line, queue)| Some((line, *queue.keys().next()?)))
    }
}
