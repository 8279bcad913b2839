// Choosing a model's code bits takes tens of milliseconds, which verdicts must not wait for.
import type { Model } from '../../forest/model.js';
import { codeForest, type ForestCode } from '../../pipeline/forest-code.js';

/** The model travels as text and stays behind, as both are faster than cloning it. */
export default function (modelJson: string): Omit<ForestCode, 'model'> {
  const { trees, features } = codeForest(JSON.parse(modelJson) as Model);
  return { trees, features };
}
