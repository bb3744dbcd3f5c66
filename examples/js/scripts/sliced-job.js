// A long job beside an animation: first in one piece, then in slices with a yield between them.

const JOB_MS = 500;
const SLICE_MS = 5;

// On frameloop's virtual time, moving the clock is quicker than waiting for it to creep.
const work = self.frameloop?.advance ?? ((ms) => {
  for (const end = performance.now() + ms; performance.now() < end; );
});

let frames = 0;
let request;
(function animate() {
  request = requestAnimationFrame(() => {
    frames++;
    animate();
  });
})();

async function watch(title, job) {
  const drawn = await scheduler.postTask(async () => {
    const before = frames;
    await job();
    return frames - before;
  }, { priority: 'background' });
  console.log(`${title}: ${drawn === 0 ? 'no frames' : drawn < 15 ? 'a few frames' : 'at least 15 frames'} meanwhile`);
  // The count depends on the machine, so it goes to standard error, which is not recorded.
  if (drawn > 0) console.warn(`(${drawn} frames)`);
}

(async () => {
  await watch('in one piece', () => work(JOB_MS));
  await watch('with only microtasks between slices', async () => {
    for (let done = 0; done < JOB_MS; done += SLICE_MS) await work(SLICE_MS);
  });
  await watch('with scheduler.yield() between slices', async () => {
    for (let done = 0; done < JOB_MS; done += SLICE_MS) {
      work(SLICE_MS);
      await scheduler.yield();
    }
  });
  cancelAnimationFrame(request);
})();
