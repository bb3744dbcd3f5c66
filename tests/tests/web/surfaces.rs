//! Several surfaces in one loop.

use frameloop::event::Event;
use frameloop::frame::{self, Damage, Frame, Renderer, Resize, Size, Surface, Visibility};
use frameloop::time::{self, Instant};
use frameloop::{Priority, performance, spawn, spawn_at};
use frameloop_tests::support::{Log, ms, on_drop, trace, virtual_loop};

struct Painter(&'static str, Log);

impl Renderer for Painter {
    fn paint(&mut self, frame: Frame) {
        self.1.push(format!("{} {}", self.0, frame.number()));
    }
}

fn painted(name: &'static str, log: &Log) -> Surface {
    let surface = Surface::new();
    surface.set_renderer(Painter(name, log.clone()));
    surface
}

/// How many frames `surface` has in a second, and how many it misses.
async fn animate(surface: Surface) -> (u64, u64) {
    let (end, mut counts) = (Instant::now() + ms(1_000), (0, 0));
    loop {
        let frame = surface.next_frame().await;
        if frame.timestamp() > end {
            return counts;
        }
        counts = (counts.0 + 1, counts.1 + frame.missed());
    }
}

#[test]
fn each_has_its_own_renderer_and_damage() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let [first, second] = event_loop.enter(|| {
        frame::set_renderer(Painter("default", log.clone()));
        ["first", "second"].map(|name| painted(name, &log))
    });
    event_loop.run();
    assert_eq!(log.take(), ["default 1", "first 1", "second 1"]);
    second.invalidate(Damage::Paint);
    event_loop.run();
    assert_eq!(log.take(), ["second 2"]);
    event_loop.enter(frame::default_surface).invalidate(Damage::Paint);
    first.invalidate(Damage::Paint);
    first.remove_renderer();
    event_loop.run();
    assert_eq!(log.take(), ["default 2"]);
    assert_eq!(event_loop.enter(performance::metrics).frames_drawn, 6);
}

#[test]
fn each_has_its_own_viewport_and_events() {
    let lines = trace(|log| {
        let surface = Surface::new();
        for (name, target) in
            [("own", surface.event_target()), ("global", &frameloop::event::global())]
        {
            let log = log.clone();
            target.add_listener(move |resize: &Event<Resize>| {
                log.push(format!("{name} {}", resize.size.width))
            });
        }
        let is_wide = surface.media_query(|size| size.width > 100.0);
        surface.set_viewport(Size::new(200.0, 50.0));
        log.push(format!("{} {}", is_wide.matches(), frame::viewport().width));
        spawn(surface.next_frame());
    });
    assert_eq!(lines, ["true 0", "own 200"]);
}

#[test]
fn many_keep_their_own_rates_beside_a_saturated_priority() {
    let counts = virtual_loop().block_on(async {
        spawn_at(Priority::UserBlocking, async {
            loop {
                time::advance(ms(1));
                frameloop::yield_now().await;
            }
        });
        let at = |hertz| {
            let surface = Surface::new();
            surface.set_frame_rate(hertz).unwrap();
            spawn_at(Priority::Input, animate(surface))
        };
        let mut counts = Vec::new();
        for task in [[60.0; 50], [25.0; 50]].concat().into_iter().map(at).collect::<Vec<_>>() {
            counts.push(task.await.unwrap());
        }
        counts
    });
    assert_eq!(counts, [[(60, 0); 50], [(25, 0); 50]].concat());
}

#[test]
fn a_hidden_one_stops_alone_and_timers_are_throttled_once_all_are() {
    virtual_loop().block_on(async {
        let (log, start) = (Log::default(), Instant::now());
        let other = painted("other", &log);
        let timer = async || {
            let (sender, fired) = async_channel::bounded(1);
            time::set_timeout(ms(100), move || sender.try_send(()).unwrap());
            fired.recv().await.unwrap();
            start.elapsed()
        };
        frame::set_renderer(Painter("default", log.clone()));
        frame::set_visibility(Visibility::Hidden);
        assert_eq!((timer().await, log.take()), (ms(100), vec!["other 1".to_owned()]));
        other.set_visibility(Visibility::Hidden);
        assert_eq!(timer().await, ms(1_000));
    });
}

#[test]
fn each_has_its_own_vsync() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let [ticked, _timed] =
        &event_loop.enter(|| ["ticked", "timed"].map(|name| painted(name, &log)));
    let vsync = ticked.install_vsync(|_| {});
    event_loop.block_on(time::sleep(ms(100)));
    assert_eq!(log.take(), ["timed 1"]);
    vsync.tick();
    event_loop.run();
    assert_eq!(log.take(), ["ticked 1"]);
}

#[test]
fn dropping_one_calls_off_its_frame_even_from_anothers_frame() {
    let lines = trace(|log| {
        painted("dropped at once", log).request_animation_frame({
            let guard = on_drop(log.says("callback dropped"));
            move |_| unreachable!("{}", size_of_val(&guard))
        });
        let doomed = painted("doomed", log);
        frame::request_animation_frame(move |_| drop(doomed));
    });
    assert_eq!(lines, ["callback dropped"]);
}

#[test]
fn a_renderer_that_holds_its_surface_is_dropped_with_the_loop() {
    struct Holder<T>(#[expect(dead_code)] Surface, T);

    impl<T: 'static> Renderer for Holder<T> {
        fn paint(&mut self, _: Frame) {}
    }

    let (event_loop, log) = (virtual_loop(), Log::default());
    let surfaces = event_loop.enter(|| [Surface::new(), frame::default_surface()]);
    for surface in &surfaces {
        surface.set_renderer(Holder(surface.clone(), on_drop(log.says("dropped"))));
    }
    drop(event_loop);
    assert_eq!(log.take(), ["dropped"; 2]);
    surfaces[0].invalidate(Damage::Paint);
    assert_eq!(surfaces[0].frame_due(), None);
}

#[test]
#[should_panic(expected = "this surface is another loop's")]
fn its_next_frame_is_refused_in_another_loop() {
    let [own, other] =
        [(); 2].map(|()| frameloop_tests::support::strict_builder().build().unwrap());
    other.block_on(own.enter(Surface::new).next_frame());
}

#[test]
fn skipping_vsync_draws_at_once_unless_the_cap_forbids_it() {
    virtual_loop().block_on(async {
        let (log, surface) = (Log::default(), Surface::new());
        surface.set_renderer(Painter("frame", log.clone()));
        time::sleep(ms(20)).await;
        log.take();
        let frames_after_skip = async |is_wanted| {
            time::sleep(ms(1)).await;
            if is_wanted {
                surface.invalidate(Damage::Paint);
            }
            surface.skip_vsync();
            time::sleep(ms(1)).await;
            log.take().len()
        };
        assert_eq!([frames_after_skip(false).await, frames_after_skip(true).await], [0, 1]);
        surface.set_frame_rate_cap(Some(10.0)).unwrap();
        assert_eq!(frames_after_skip(true).await, 0);
    });
}
