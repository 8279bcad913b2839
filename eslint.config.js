import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

// Imports point down this list, never up.
const layers = [
  'cli',
  'api',
  'control',
  'analysis',
  'training',
  'softswitch',
  'pipeline',
  'bfrt',
  'forest',
  'traffic',
  'common',
];

// The daemon reaches the software switch only over gRPC, and the client knows nothing of Jewel.
const alsoForbidden = {
  api: ['softswitch'],
  control: ['softswitch'],
  softswitch: ['forest'],
  bfrt: ['forest', 'traffic'],
};

const importDirection = layers.slice(1).map((layer, index) => {
  const forbidden = `^(\\.\\./)+(${[...layers.slice(0, index + 1), ...(alsoForbidden[layer] ?? [])].join('|')})\\b`;
  const message = `src/${layer} must not import from there; see docs/architecture.md.`;
  return {
    files: [`src/${layer}/**`],
    rules: {
      'no-restricted-imports': ['error', { patterns: [{ regex: forbidden, message }] }],
      'no-restricted-syntax': [
        'error',
        { selector: `ImportExpression[source.value=/${forbidden.replace('/', '\\u002F')}/]`, message },
      ],
    },
  };
});

export default [
  { ignores: ['dist', 'src/bfrt/generated'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  ...tseslint.configs.recommended,
  ...tseslint.configs.recommendedTypeCheckedOnly.map((config) => ({ ...config, files: ['src/**/*.ts'] })),
  { files: ['src/**/*.ts'], languageOptions: { parserOptions: { projectService: true } } },
  ...importDirection,
  {
    // The browser is served this folder alone.
    files: ['src/page/**'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          patterns: [
            { regex: '^(?!\\./)', allowTypeImports: true, message: 'src/page may import only types from outside.' },
          ],
        },
      ],
    },
  },
];
