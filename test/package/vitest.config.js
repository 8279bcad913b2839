import base from '../../vitest.config.js';

// Apart from `npm test`, as installing needs the registry.
export default { test: { ...base.test, include: ['test/package/*.check.ts'], hookTimeout: 600_000 } };
