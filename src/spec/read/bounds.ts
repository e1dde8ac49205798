const MIB = 1024 * 1024;

/** What one load may cost. Each is far above what a real file needs, and stops a runaway one within moments. */
export const BOUNDS = {
  fileBytes: 4 * MIB,
  /** Words, marks and line ends in one file. */
  tokens: 500_000,
  /** The workflow file, its includes and its sub-workflows. */
  files: 1000,
  /** Levels of mappings, lists and includes. */
  depth: 100,
  /** Over all files, once aliases and includes are expanded. */
  values: 300_000,
  includes: 10_000,
  /** Over all files, once variables are expanded too. */
  characters: 32 * MIB,
  /** For one text. */
  variables: 100_000,
  variablePasses: 10,
  errors: 200,
  doubtfulReads: 500,
} as const;
