import { predict } from '../../src/forest/predict.js';
import { ABSENT, HEADER_FEATURES, isFlowFeature } from '../../src/traffic/features.js';

/** What the plain forest says of the packet that a data plane has just classified. Means are not supported. */
export function plainLabel(model, plane, { path, slot, pipe }) {
  const { features } = plane.pipes[pipe];
  const row = model.features.map(({ name }) => {
    if (!isFlowFeature(name)) return plane.packet.header[HEADER_FEATURES.indexOf(name)];
    return path === 'flow'
      ? features.value(
          slot,
          features.features.findIndex((held) => held.name === name),
        )
      : ABSENT;
  });
  return model.labels[predict(model, row)];
}
