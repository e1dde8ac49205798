# The server reads this file again while it runs.

# It would otherwise report to Temporal and ask for the latest version.
frontend.enableServerVersionCheck:
  - value: false

# New tasks are otherwise picked up 20 times a second on each shard, which adds up to 50 ms to every hop of a turn.
history.transferProcessorMaxPollRPS:
  - value: 10000

# An activity goes back to the worker in the reply to its workflow task, and skips the queue.
system.enableActivityEagerExecution:
  - value: true

# Partitions spread a queue over hosts. With one host they only forward tasks.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1

# The workers start right after curfew's search attributes are registered, and should not have to wait out a cache.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
