import { crashMatrix } from "../support/crashes";

crashMatrix({ name: "up", seed: 1, command: "up", afterUp: false, requests: 16 });
