// Loaded into an agent. After SIGUSR2, one call inside the core throws, if the stack matches BUG_BELOW.
const below = new RegExp(process.env.BUG_BELOW);
const { keys, set } = Map.prototype;
Error.stackTraceLimit = 20;

process.once('SIGUSR2', () => {
  for (const method of [keys, set]) {
    Map.prototype[method.name] = function (...args) {
      if (!below.test(new Error().stack)) return method.apply(this, args);
      Object.assign(Map.prototype, { keys, set });
      throw new Error('A planted bug.');
    };
  }
  console.log('The bug is planted.');
});
