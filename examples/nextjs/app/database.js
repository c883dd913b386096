import pg from 'pg';

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on('error', console.error);

export async function transaction(work) {
  const tx = await pool.connect();
  let committed = false;
  try {
    await tx.query('begin');
    await work((sql, ...values) => tx.query(sql, values));
    await tx.query('commit');
    committed = true;
  } finally {
    tx.release(!committed); // closing the connection rolls back
  }
}
