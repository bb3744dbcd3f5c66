// One second of tasks, timers and frames, all asking to run again at once.

// On frameloop's virtual time, moving the clock is quicker than waiting for it to creep.
const work = self.frameloop?.advance ?? ((ms) => {
  for (const end = performance.now() + ms; performance.now() < end; );
});

const counts = { messages: 0, timers: 0, frames: 0, idle: 0 };
const end = performance.now() + 1000;

function repeat(name, schedule) {
  schedule(() => {
    if (performance.now() >= end) return;
    counts[name]++;
    repeat(name, schedule);
  });
}

const { port1, port2 } = new MessageChannel();
repeat('messages', (again) => {
  port1.onmessage = () => {
    work(1);
    again();
  };
  port2.postMessage(null);
});
repeat('timers', setTimeout);
repeat('frames', requestAnimationFrame);
repeat('idle', requestIdleCallback);

setTimeout(() => {
  const { messages, timers, frames, idle } = counts;
  console.log(`frames kept coming, but no faster than vsync: ${frames >= 30 && frames <= 62}`);
  console.log(`several tasks ran for each frame: ${messages + timers > 2 * frames}`);
  console.log(`timers ran, 4 ms apart once nested: ${timers > 7 && timers <= 256}`);
  console.log(`idle callbacks: ${idle}`);
  // The counts depend on the machine, so they go to standard error, which is not recorded.
  console.warn(`(${messages} messages, ${timers} timers, ${frames} frames)`);
}, 1100);
