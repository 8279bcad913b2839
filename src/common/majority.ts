/** The value with the most votes; among equals, the one that was cast first. */
export function majority(votes: ArrayLike<number>): number {
  let winner = votes[0];
  for (let first = 0, most = 0; most < votes.length - first; first++) {
    let count = 1;
    for (let other = first + 1; other < votes.length; other++) if (votes[other] === votes[first]) count++;
    if (count > most) {
      most = count;
      winner = votes[first];
    }
  }
  return winner;
}
