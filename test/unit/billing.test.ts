import { expect, test } from "vitest";
import { checkBilling } from "../../provider/cli/doctor/billing";

const stopped = (seconds, hoursBilled) => ({
  status: "stopped",
  startedAt: new Date(0).toISOString(),
  stoppedAt: new Date(seconds * 1000).toISOString(),
  hoursBilled,
});

test.each([
  ["ok", "bills by the second (rentals compared: 1)", [stopped(610, 0.169444)]],
  ["ok", "by the second or by the minute", [stopped(610, 0.17)]],
  ["ok", "bills by the minute (", [stopped(610, 0.1833)]],
  ["note", "bills by the quarter hour (", [stopped(610, 0.25)]],
  ["note", "bills by the whole hour (", [stopped(610, 1), stopped(4000, 2)]],
  ["note", "by the quarter hour or by the whole hour", [stopped(3000, 1)]],
  ["note", "minimum charge", [stopped(610, 1), stopped(4000, 1.1111)]],
  ["note", "Not checked", [stopped(3600, 1)]],
  ["note", "Not checked", [stopped(610, null), { status: "provisioning", hoursBilled: 0 }]],
  ["ok", "by the second (", [{ ...stopped(0, 0.169444), status: "running", stoppedAt: null }]],
])("doctor's %s says: %s", (result, detail, rentals) => {
  expect(checkBilling(rentals, 610_000)).toMatchObject({ result, detail: expect.stringContaining(detail) });
});
