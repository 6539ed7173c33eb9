import type { Boot } from "../provider/testing/simulator/rental";

type Random = () => number;

/** A kind of boot. Each call of `make` draws one. */
export interface Family {
  name: string;
  hasModels: boolean;
  make(random: Random): Boot;
}

const between = (random: Random, least: number, most: number): number => least + random() * (most - least);

/** Five legs of a fifth each, whose speeds differ by up to three times. */
function unevenDownload(random: Random, seconds: number): Boot["download"] {
  const weights = Array.from({ length: 5 }, () => between(random, 0.5, 1.5));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight, index) => [(seconds * weight) / total, 20 * (index + 1)]);
}

function usual(random: Random): Boot {
  return {
    phases: [
      [null, between(random, 20, 120)],
      ["docker_ready", between(random, 2, 15)],
      ["pulling_image", between(random, 30, 180)],
      ["worker_started", between(random, 3, 20)],
    ],
    downloadDelaySeconds: 0,
    download: unevenDownload(random, between(random, 20, 600)),
  };
}

function scaled(boot: Boot, factor: number): Boot {
  return {
    ...boot,
    // A phase of 20 minutes is a stall, and is stopped.
    phases: boot.phases.map(([phase, seconds]) => [phase, Math.min(seconds * factor, 19 * 60)]),
    download: boot.download.map(([seconds, percent]) => [seconds * factor, percent]),
  };
}

function lasting(boot: Boot, seconds: number, hasModels: boolean): Boot {
  const parts = [
    ...boot.phases.map(([, part]) => part),
    ...(hasModels ? boot.download.map(([part]) => part) : []),
  ];
  return scaled(boot, seconds / parts.reduce((sum, part) => sum + part));
}

function renamed(boot: Boot, rename: (phase: string | null) => string | null): Boot {
  return { ...boot, phases: boot.phases.map(([phase, seconds]) => [rename(phase), seconds]) };
}

function withAndWithout(name: string, make: (random: Random, hasModels: boolean) => Boot): Family[] {
  return [true, false].map((hasModels) => ({
    name: `${name}, ${hasModels ? "with" : "no"} models`,
    hasModels,
    make: (random) => make(random, hasModels),
  }));
}

function download(name: string, legs: (random: Random, seconds: number) => Boot["download"]): Family {
  return {
    name,
    hasModels: true,
    make: (random) => ({ ...usual(random), download: legs(random, between(random, 20, 600)) }),
  };
}

export const USUAL = withAndWithout("Usual", usual);

export const UNUSUAL: Family[] = [
  ...withAndWithout("About 2 s long", (random, hasModels) =>
    lasting(usual(random), between(random, 1.5, 2.5), hasModels),
  ),
  ...withAndWithout("2 to 30 s long", (random, hasModels) =>
    lasting(usual(random), between(random, 2, 30), hasModels),
  ),
  ...withAndWithout("2 to 30 s long, no phases", (random, hasModels) =>
    renamed(lasting(usual(random), between(random, 2, 30), hasModels), () => null),
  ),
  ...withAndWithout("10 times longer", (random) => scaled(usual(random), 10)),
  ...withAndWithout("No phases", (random) => renamed(usual(random), () => null)),
  ...withAndWithout("Last phase missing", (random) =>
    renamed(usual(random), (phase) => (phase === "worker_started" ? "pulling_image" : phase)),
  ),
  ...withAndWithout("Phases renamed", (random) => renamed(usual(random), (phase) => phase && `new_${phase}`)),
  download("Download stalls for 1 to 10 minutes", (random, seconds) => {
    const at = between(random, 10, 99.9);
    return [
      [(seconds * at) / 100, at],
      [between(random, 60, 600), at],
      [(seconds * (100 - at)) / 100, 100],
    ];
  }),
  download("Download jumps to the end", (random, seconds) => [[seconds, between(random, 5, 95)]]),
  download("Download moves in three jumps", (_, seconds) => [
    [seconds / 3, 0],
    [0, 33],
    [seconds / 3, 33],
    [0, 67],
    [seconds / 3, 67],
  ]),
  download("Download takes 1 s", () => [[1, 100]]),
];

export const FAILING = withAndWithout("Fails in any phase", (random) => {
  const boot = usual(random);
  return { ...boot, phases: boot.phases.slice(0, 1 + Math.floor(random() * 4)), failure: "It broke" };
});
