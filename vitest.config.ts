import { defineConfig } from "vitest/config";

const patient = { testTimeout: 120_000, hookTimeout: 120_000 };
const served = { globalSetup: "test/support/global-setup.ts", ...patient };

/** `npm run test:slow` runs these. With them, `npm test` would take over 15 minutes on two cores. */
const SLOW = [
  "test/e2e/{chaos,demo,night,operate,own-worker,run-signals,tickets,view,workers}.test.ts",
  "test/fuzz/{spec,template-bounds}.test.ts",
  "test/integration/{process/watchdog,server/embedded}.test.ts",
  "test/workflow/{events,scale,run/sizes,session/history}.test.ts",
];

// The tests and their child processes inherit this. Without it, AWS's chain of credentials ends at a metadata address.
process.env.AWS_EC2_METADATA_DISABLED = "true";

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], ...patient } },
      {
        test: {
          name: "real",
          include: ["test/{fuzz,integration,workflow,replay,e2e}/**/*.test.ts"],
          exclude: SLOW,
          ...served,
        },
      },
      { test: { name: "slow", include: SLOW, ...served } },
    ],
  },
});
