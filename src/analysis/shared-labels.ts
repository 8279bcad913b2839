import type { Warn } from '../traffic/capture.js';
import { UNLABELLED } from '../training/labels.js';

/** One numbering for a model's labels and the captures'. The model's keep their numbers. */
export function shareLabels(ofModel: string[], ofCaptures: string[], warn: Warn) {
  const unknown = ofCaptures.filter((label) => !ofModel.includes(label));
  if (unknown.length > 0) {
    const remedy =
      unknown.length < ofCaptures.length ? '' : '; `jewel import --classes` names an imported model’s labels';
    warn(`the model has no label ${unknown.join(', ')}, so it gets those packets wrong${remedy}`);
  }
  const labels = [...ofModel, ...unknown];
  const moved = ofCaptures.map((label) => labels.indexOf(label));
  return { labels, truthOf: (label: number) => (label === UNLABELLED ? label : moved[label]) };
}
